// Whether the service answers. The window gets a `reconnect` event when it does so again.

const notice = document.querySelector("#offline");

export function setReachable(isReachable) {
  const isBack = isReachable && !notice.hidden;
  notice.hidden = isReachable;
  if (isBack) dispatchEvent(new Event("reconnect"));
}
