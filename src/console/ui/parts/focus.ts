/**
 * A control that has done its work often goes, and the keyboard's focus would then drop to the top
 * of the page. This moves it to the nearest element around that control that has a `tabindex`.
 */
export function keepFocusInPlace(): void {
  let around: HTMLElement[] = [];
  addEventListener("focusin", (event) => {
    around = event.composedPath().filter((target) => target instanceof HTMLElement);
  });
  new MutationObserver(() => {
    if (around[0]?.isConnected || document.activeElement !== document.body) return;
    const nearest = around.find((one) => one.isConnected && one.hasAttribute("tabindex"));
    nearest?.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
