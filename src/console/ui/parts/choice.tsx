import type { VNode } from "preact";
import { useId, useState } from "preact/hooks";

interface Props<T> {
  label: string;
  options: readonly T[];
  value: T;
  look?: "tabs" | "segments";
  onChange(value: NoInfer<T>): void;
}

/** Radio buttons that look like tabs or segments, so the arrow keys work as they should. */
export function Choice<T extends string>(props: Props<T>): VNode {
  const name = useId();
  // A choice that the parent turns down must be undone in the DOM too.
  const [, redraw] = useState({});
  return (
    <div class={props.look ?? "segments"} role="radiogroup" aria-label={props.label}>
      {props.options.map((option) => (
        <label key={option}>
          <input
            type="radio"
            class="cover"
            name={name}
            checked={option === props.value}
            onChange={() => {
              props.onChange(option);
              redraw({});
            }}
          />
          {option}
        </label>
      ))}
    </div>
  );
}
