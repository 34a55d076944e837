import { useState } from "preact/hooks";
import { Dialog, DialogButtons, DialogOpener } from "../components/Dialog";
import { Input, preventingDefault, Select } from "../components/fields";
import { duration, localInput, parseLocal, period } from "../text/format";
import { t } from "../text/translate";
import { shownRange } from "../view/answered";
import { followClock, liveSpan, range, showRange, zone } from "../view/location";
import { pan, zoomOut } from "../view/zoom";

const SPANS = [300, 900, 3600, 6 * 3600, 86400, 7 * 86400, 30 * 86400, 365 * 86400];

function RangeDialog({ onClose }: { onClose: () => void }) {
  const [from, setFrom] = useState(localInput(shownRange.peek().from));
  const [to, setTo] = useState(localInput(shownRange.peek().to));
  const chosen = { from: parseLocal(from), to: parseLocal(to) };
  const backwards = chosen.from >= chosen.to;
  const show = () => {
    showRange(chosen);
    onClose();
  };
  return (
    <Dialog title={t("Time range")} onClose={onClose}>
      <form class="stack" onSubmit={preventingDefault(show)}>
        <Input required type="datetime-local" step={1} label={t("From")} unit={zone.value} value={from} onChange={setFrom} />
        <Input
          required
          type="datetime-local"
          step={1}
          label={t("To")}
          unit={zone.value}
          mistake={backwards ? t("The end must be after the start.") : undefined}
          value={to}
          onChange={setTo}
        />
        <DialogButtons onCancel={onClose}>
          <button type="submit" class="primary" disabled={backwards}>
            {t("Show")}
          </button>
        </DialogButtons>
      </form>
    </Dialog>
  );
}

function Step({ label, path, onClick, disabled }: { label: string; path: string; onClick: () => void; disabled?: boolean }) {
  return (
    <button type="button" aria-label={label} title={label} onClick={onClick} disabled={disabled}>
      <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
        <path d={path} />
      </svg>
    </button>
  );
}

export function RangePicker({ longest, still }: { longest?: number; still?: boolean }) {
  const live = liveSpan.value ?? 0;
  const spans = [...new Set([...SPANS.filter((span) => span <= (longest ?? span)), live || 300])].sort((a, b) => a - b);
  const { from, to } = shownRange.value;
  const last = (span: number) => [span, t(still ? "Last {time}" : "Live: last {time}", { time: duration(span) })] as const;
  return (
    <div class="row range">
      <div class="joined">
        <Step label={t("Earlier")} path="M10 3L5 8l5 5" onClick={() => pan(-1)} />
        <DialogOpener label={period(from, to)}>{(close) => <RangeDialog onClose={close} />}</DialogOpener>
        <Step label={t("Later")} path="M6 3l5 5-5 5" onClick={() => pan(1)} disabled={live > 0} />
        <Step label={t("Zoom out")} path="M7 2a5 5 0 100 10A5 5 0 007 2zM11 11l3 3M5 7h4" onClick={() => zoomOut(longest)} />
      </div>
      <Select
        hideLabel
        label={t("Time range")}
        value={live}
        choices={[[0, still ? t("A fixed range") : t("Paused")], ...spans.map(last)]}
        onChange={(span) => (span ? followClock(span) : showRange(range.value))}
      />
    </div>
  );
}
