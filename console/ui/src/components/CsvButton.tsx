import { useState } from "preact/hooks";
import { asProblem, type Problem } from "../api/client";
import { t } from "../text/translate";
import { ProblemNotice } from "./Loaded";

type LoadPage = (cursor?: string) => Promise<{ data?: string; response: Response }>;

/** Excel reads a file as UTF-8 only if it starts with this. */
const BOM = "\uFEFF";

/** It throws if any page fails, so a file is never cut short. */
async function allPages(loadPage: LoadPage): Promise<Blob> {
  const parts = [BOM];
  let cursor: string | undefined;
  do {
    const { data = "", response } = await loadPage(cursor);
    parts.push(cursor ? data.slice(data.indexOf("\n") + 1) : data);
    cursor = response.headers.get("Muster-Next") || undefined;
  } while (cursor);
  return new Blob(parts, { type: "text/csv" });
}

/** Downloads every page of a list as one file. It belongs at the end of a row. */
export function CsvButton({ file, loadPage }: { file: string; loadPage: LoadPage }) {
  const [{ busy, problem }, setState] = useState<{ busy?: boolean; problem?: Problem }>({});
  async function download() {
    setState({ busy: true });
    try {
      const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(await allPages(loadPage)), download: file });
      link.click();
      URL.revokeObjectURL(link.href);
      setState({});
    } catch (error) {
      setState({ problem: asProblem(error) });
    }
  }
  return (
    <>
      <button type="button" disabled={busy} onClick={download}>
        {busy ? t("Loading…") : t("Download all as CSV")}
      </button>
      <ProblemNotice problem={problem} />
    </>
  );
}
