// A window on a drawing that may be far larger: zoom, drag and scroll.

import { button, html } from "../kit/dom.js";

const [SMALLEST, LARGEST] = [0.02, 2];
const MARGIN = 16;

export function viewport(drawing, least) {
  const extent = html("div", { class: "extent" }, drawing);
  const element = html("div", { class: "viewport", tabindex: -1 }, extent);
  let [width, height, scale, isAutomatic] = [1, 1, 1, true];

  function apply() {
    drawing.style.transform = `scale(${scale})`;
    Object.assign(extent.style, { width: `${width * scale}px`, height: `${height * scale}px` });
  }

  function zoom(wanted) {
    const before = scale;
    const [halfX, halfY] = [element.clientWidth / 2, element.clientHeight / 2];
    const [x, y] = [element.scrollLeft + halfX, element.scrollTop + halfY];
    [scale, isAutomatic] = [Math.min(LARGEST, Math.max(SMALLEST, wanted)), false];
    apply();
    element.scrollTo((x * scale) / before - halfX, (y * scale) / before - halfY);
  }

  const across = () => (element.clientWidth - 2 * MARGIN) / width;
  const down = () => (parseFloat(getComputedStyle(element).maxHeight) - 2 * MARGIN - 2) / height;
  const fitting = () => Math.min(1, across(), down());

  /** Until the reader zooms, the drawing fits, though never at a scale under `least`. */
  function resize(newWidth = width, newHeight = height) {
    [width, height] = [newWidth, newHeight];
    if (isAutomatic && element.isConnected) scale = Math.max(least, fitting());
    apply();
  }

  function centre(x, y) {
    element.scrollTo(x * scale - element.clientWidth / 2, y * scale - element.clientHeight / 2);
  }

  element.addEventListener(
    "wheel",
    (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      zoom(scale * Math.exp(-event.deltaY / 400));
    },
    { passive: false },
  );
  let isDragging = false;
  element.addEventListener("pointerdown", ({ target, pointerType, offsetX, offsetY }) => {
    const isOnScrollbar =
      target === element && (offsetX >= element.clientWidth || offsetY >= element.clientHeight);
    isDragging = pointerType === "mouse" && !isOnScrollbar; // A finger scrolls it anyway.
  });
  element.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
    isDragging &&= buttons === 1;
    if (isDragging) element.scrollBy(-movementX, -movementY);
  });

  const controls = [
    button("−", () => zoom(scale / 1.25), { "aria-label": "Zoom out" }),
    button("+", () => zoom(scale * 1.25), { "aria-label": "Zoom in" }),
    button("Fit", () => zoom(fitting())),
  ];
  return { element, controls, resize, centre };
}
