import type { VNode } from "preact";

const PATHS = {
  tools: "M8 7l-5 5 5 5M16 7l5 5-5 5M13.5 5l-3 14",
  chat: "M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-6l-5 4v-4H6a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3z",
  sessions: "M4 6h9M8 12h12M6 18h8",
  inbox: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  history: "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0zM12 7v5l3 2",
  usage: "M5 20v-7M12 20V4M19 20V9",
  connections: "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4",
  keys: "M12 15.5a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0zM11 12l9-9M16 7l3 3",
  attach: "M19 11l-7 7a4.6 4.6 0 0 1-6.5-6.5l7-7a3 3 0 0 1 4.3 4.3l-7 7a1.4 1.4 0 0 1-2-2L14 7.6",
  download: "M12 4v11M7 10l5 5 5-5M5 20h14",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  check: "M5 13l4 4L19 7",
  search: "M17 10.5a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0zM15.5 15.5L20 20",
  back: "M14 6l-6 6 6 6",
  next: "M10 6l6 6-6 6",
  plus: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M5 5h14v14H5z",
  play: "M8 5l11 7-11 7z",
  link: "M10 8H7a4 4 0 0 0 0 8h3M14 8h3a4 4 0 0 1 0 8h-3M9 12h6",
  refresh: "M19 12a7 7 0 1 1-2.5-5.4L19 9M19 4v5h-5",
  alert: "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0zM12 8v5M12 16v.01",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  logo: "M5 6h14M12 6v13M8.5 19h7",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export function Brand(): VNode {
  return (
    <span class="brand">
      <Icon name="logo" />
      Toolpost
    </span>
  );
}
