// A review and a suggestion read up to a year of history, so neither is reloaded as time passes.

export const ONLY_ON_REQUEST = { every: Infinity, heavy: true };

export const HISTORY_PICKER = { ranged: true, still: true, longest: 366 * 86400 };
