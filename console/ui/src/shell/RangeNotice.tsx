import { Empty, Notice } from "../components/Notice";
import { dateTime, period } from "../text/format";
import { t } from "../text/translate";
import { adjustment, notBegun, previousRange } from "../view/answered";
import { now } from "../view/clock";
import { followClock } from "../view/location";

/** Says when a page's figures are not for the chosen range. */
export function RangeNotice() {
  if (notBegun.value) {
    return (
      <Empty title={t("This range has not begun")}>
        <p>{t("The node's time is {time}.", { time: dateTime(now.value) })}</p>
        <button type="button" onClick={() => followClock()}>
          {t("Show the present")}
        </button>
      </Empty>
    );
  }
  const [adjusted, previous] = [adjustment.value, previousRange.value];
  return (
    <>
      {previous && (
        <p class="pending" role="status">
          {t("Loading. The figures are still for {period}", { period: period(previous.from, previous.to) })}
        </p>
      )}
      {adjusted && (
        <Notice tone="info" title={t("The figures are for {period}", { period: period(adjusted.given.from, adjusted.given.to) })}>
          {adjusted.widened && <p>{t("Time this old is read in whole hours, so the range was widened.")}</p>}
          {adjusted.cut && <p>{t("The rest of the range has not come yet.")}</p>}
        </Notice>
      )}
    </>
  );
}
