// A window on a drawing that may be far larger: zoom, drag and scroll.

import { button, html } from "../kit/dom.js";

const LARGEST = 2;
const LEGIBLE = 0.35; // Below this scale no word can be read, so only the shape is drawn.
const MARGIN = 16;

/** `backdrop` is an SVG behind the drawing. It is scaled apart, so that its lines can stay thick. */
export function viewport(drawing, backdrop, least) {
  const extent = html("div", { class: "extent" }, backdrop, drawing);
  const element = html("div", { class: "viewport", tabindex: -1 }, extent);
  let [width, height, scale, isAutomatic] = [1, 1, 1, true];
  let [scaleX, scaleY] = [1, 1];
  const isFar = () => scale < LEGIBLE;

  /** A shape without words may be stretched, so that a tall tree is more than a thread. */
  function apply() {
    const stretched = (room) => (isFar() ? Math.max(scale, Math.min(1, room())) : scale);
    [scaleX, scaleY] = [stretched(across), Math.min(stretched(down), Math.max(scale, LEGIBLE))];
    extent.classList.toggle("far", isFar());
    drawing.style.transform = `scale(${scaleX}, ${scaleY})`;
    Object.assign(extent.style, { width: `${width * scaleX}px`, height: `${height * scaleY}px` });
  }

  function zoom(wanted) {
    const x = (element.scrollLeft + element.clientWidth / 2) / scaleX;
    const y = (element.scrollTop + element.clientHeight / 2) / scaleY;
    const smallest = Math.min(LEGIBLE, fitting());
    [scale, isAutomatic] = [Math.min(LARGEST, Math.max(smallest, wanted)), false];
    apply();
    centre(x, y);
  }

  const across = () => (element.clientWidth - 2 * MARGIN) / width;
  const down = () => (parseFloat(getComputedStyle(element).maxHeight) - 2 * MARGIN - 2) / height;
  const fitting = () => Math.min(1, across(), down());

  /** Until the reader zooms, the drawing fits, though never at a scale under `least`. */
  function resize(newWidth = width, newHeight = height) {
    [width, height] = [newWidth, newHeight];
    backdrop.setAttribute("viewBox", `0 0 ${width} ${height}`);
    if (isAutomatic && element.isConnected) scale = Math.max(least, fitting());
    apply();
  }

  function centre(x, y) {
    element.scrollTo(x * scaleX - element.clientWidth / 2, y * scaleY - element.clientHeight / 2);
  }

  /** Comes near enough to read what lies at a point. */
  function approach(x, y) {
    if (!isFar()) return;
    zoom(least);
    centre(x, y);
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
  return { element, controls, resize, centre, approach };
}
