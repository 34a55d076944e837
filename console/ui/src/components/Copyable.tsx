import { useRef, useState } from "preact/hooks";
import { t } from "../text/translate";

/** A page served without TLS has no clipboard, so the text is also selected. */
export function Copyable({ text }: { text: string }) {
  const code = useRef<HTMLElement>(null);
  const [copied, setCopied] = useState(false);
  const copy = () => {
    if (code.current) getSelection()?.selectAllChildren(code.current);
    navigator.clipboard?.writeText(text).then(
      () => setCopied(true),
      () => setCopied(false),
    );
  };
  return (
    <div class="copyable">
      <code ref={code}>{text}</code>
      <button type="button" onClick={copy}>
        {copied ? t("Copied") : t("Copy")}
      </button>
    </div>
  );
}
