import { href } from "../view/location";

export function PlanLink({ name }: { name: string }) {
  return <a href={href("plans", { plan: name })}>{name}</a>;
}
