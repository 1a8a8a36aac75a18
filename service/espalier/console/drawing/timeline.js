// Plots of a monitor's periods. Each version has its own lines, which break where a period is empty.

import { svg } from "../kit/dom.js";
import { line, plot } from "./plot.js";

const TITLES = { day: "Day", week: "Week beginning", month: "Month" };

export const periodName = (period, start) => (period === "month" ? start.slice(0, 7) : start);

/** Every period's first day from the first to the last, so that an empty one shows as a gap. */
function starts(period, first, last) {
  const all = [];
  for (const day = new Date(first); day <= new Date(last);) {
    all.push(day.toISOString().slice(0, 10));
    if (period === "month") day.setUTCMonth(day.getUTCMonth() + 1);
    else day.setUTCDate(day.getUTCDate() + (period === "week" ? 7 : 1));
  }
  return all;
}

/** Gives the function that makes a plot of these periods. Its `marks` get a `Pen`. */
export function timeline(period, periods) {
  const all = starts(period, periods[0].start, periods.at(-1).start);
  const slots = new Map(all.map((start, slot) => [start, slot]));
  const at = (place) => place / all.length;
  const ticks = all.map((start, slot) => [at(slot + 0.5), periodName(period, start)]);
  // Versions that share a period stand side by side in it.
  const places = [...Map.groupBy(periods, ({ start }) => start)].flatMap(([start, entries]) =>
    entries.map((entry, nth) => {
      const [slot, width] = [slots.get(start), 0.8 / entries.length];
      const name = `${periodName(period, start)}, version ${entry.version}`;
      return { entry, slot, width, name, x: slot + 0.1 + (nth + 0.5) * width };
    }),
  );
  const x = { title: TITLES[period], at, ticks };
  return (title, y, marks) =>
    plot({ title, x, y, height: 220, marks: (to) => drawn(new Pen(to, places), marks) });
}

const drawn = (pen, marks) => [pen.versions(), marks(pen)];

/** In each method, `of` gives a period's figure, or nothing where it has none. */
class Pen {
  constructor(to, places) {
    Object.assign(this, { to, places });
  }

  #having(of) {
    const valued = this.places.map((place) => ({ ...place, value: of(place.entry) }));
    return valued.filter(({ value }) => value !== null && value !== undefined);
  }

  /** Marks where each later version begins. */
  versions() {
    const { to } = this;
    const firsts = [...Map.groupBy(this.places, ({ entry }) => entry.version).values()];
    return firsts
      .slice(1)
      .map(([{ x, width, entry }]) => [
        svg("path", { class: "border", d: `M${to.x(x - width / 2)} ${to.up(0)}V${to.up(1)}` }),
        svg("text", { x: to.x(x - width / 2) + 3, y: to.up(1) - 1 }, `v${entry.version}`),
      ]);
  }

  bars(of, colour, says) {
    const { to } = this;
    return this.#having(of).map(({ x, width, value, name }) => {
      const [left, right] = [to.x(x - 0.45 * width), to.x(x + 0.45 * width)];
      const box = { x: left, width: right - left, y: to.y(value), height: to.y(0) - to.y(value) };
      return svg("rect", { ...box, fill: colour }, svg("title", {}, `${name}: ${says(value)}`));
    });
  }

  line(of, colour, says) {
    const { to } = this;
    const points = this.#having(of);
    const runs = [];
    for (const own of Map.groupBy(points, ({ entry }) => entry.version).values()) {
      own.forEach(({ slot, x, value }, at) => {
        if (own[at - 1]?.slot !== slot - 1) runs.push([]);
        runs.at(-1).push([x, value]);
      });
    }
    const r = points.length > 60 ? 1.5 : points.length > 24 ? 2 : 3;
    return [
      runs.map((run) => line(to, run, colour)),
      points.map(({ x, value, name }) =>
        svg(
          "circle",
          { class: "point", cx: to.x(x), cy: to.y(value), r, fill: colour },
          svg("title", {}, `${name}: ${says(value)}`),
        ),
      ),
    ];
  }

  /** A level across each period, such as its version's baseline. */
  level(of, stroke) {
    const { to } = this;
    return this.#having(of).map(({ x, width, value }) => {
      const d = `M${to.x(x - width / 1.6)} ${to.y(value)}H${to.x(x + width / 1.6)}`;
      return svg("path", { class: "line level", d, stroke });
    });
  }

  /** Here `of` gives an interval. */
  whiskers(of, stroke) {
    const { to } = this;
    return this.#having(of).map(({ x, value: [low, high] }) =>
      svg("path", { class: "whisker", d: `M${to.x(x)} ${to.y(low)}V${to.y(high)}`, stroke }),
    );
  }

  /** Rings the figure of each period that has an alert with this code. */
  rings(of, code) {
    const { to } = this;
    return this.#having(of)
      .filter(({ entry }) => entry.alerts.some((alert) => alert.code === code))
      .map(({ x, value }) => svg("circle", { class: "ring", cx: to.x(x), cy: to.y(value), r: 6 }));
  }
}
