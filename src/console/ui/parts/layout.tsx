import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";
import { Icon } from "./icon.tsx";

type Children = { children?: ComponentChildren };

interface HeaderProps extends Children {
  title: string;
  /** Shown beside the title, such as a status. */
  tags?: ComponentChildren;
  /** The title of a list, while an item beside it has the page's. */
  minor?: boolean;
  back?: { href: string; label: string };
}

/** A page's title, which is also the tab's. `children` are the page's actions. */
export function Header({ title, tags, minor, back, children }: HeaderProps): VNode {
  useEffect(() => {
    if (!minor) document.title = `${title} · Toolpost`;
  }, [title, minor]);
  return (
    <div class="header">
      {back && (
        <a class="back" href={back.href}>
          <Icon name="back" />
          {back.label}
        </a>
      )}
      <div class="row">
        {minor ? <h2>{title}</h2> : <h1>{title}</h1>}
        {tags}
      </div>
      <div class="row">{children}</div>
    </div>
  );
}

export function Card(props: { title: string; actions?: ComponentChildren } & Children): VNode {
  return (
    <section class="card" aria-label={props.title}>
      <div class="card-head">
        <h2>{props.title}</h2>
        <div class="row">{props.actions}</div>
      </div>
      <div class="card-body stack">{props.children}</div>
    </section>
  );
}

/** A list beside the item named by `open`. A phone shows one or the other. */
export function Split(
  props: { label: string; open?: string; list: ComponentChildren } & Children,
): VNode {
  return (
    <div class={`split ${props.open ? "open" : ""}`}>
      <section class="split-list" aria-label={props.label}>
        {props.list}
      </section>
      <div class="split-item" key={props.open}>
        {props.children}
      </div>
    </div>
  );
}

/** Labelled values. One that is `undefined` is left out. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }): VNode {
  const facts = Object.entries(of).filter(([, value]) => value !== undefined);
  return (
    <dl class="facts">
      {facts.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
