import { Input } from "../components/fields";
import { t } from "../text/translate";

export function LengthInput(props: { required?: boolean; value: string; onChange: (length: string) => void }) {
  const hint = props.required ? t("Such as 30m, 3h or 2d. Then it goes back by itself.") : t("Such as 30m, 3h or 2d. Empty: for good.");
  return <Input label={t("Length")} hint={hint} {...props} />;
}
