/** A resource's name on one line. If it is too long it keeps its HTTP method and its end, which tell it from its neighbours. */
export function ResourceName({ of }: { of: string }) {
  const [method = ""] = /^[A-Z]{3,7}[: ]/.exec(of) ?? [];
  return (
    <span class="one-line">
      {method}
      <span class="cut">{of.slice(method.length)}</span>
    </span>
  );
}
