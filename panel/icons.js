// Line icons on a grid of 16.

const PATHS = {
  workflows: "M2 2.5h4.5v4H2zM9.5 9.5H14v4H9.5zM4.25 6.5v3a2 2 0 0 0 2 2H9.5",
  runs: "M1.5 8h3l2-5 3 10 2-5h3",
  sessions: "M2 3h12v8H7.5L4.5 13.5V11H2z",
  inbox: "M2 9l1.8-6h8.4L14 9v4H2zM2 9h3.5l1 1.7h3l1-1.7H14",
  play: "M5 3.2v9.6L12.5 8z",
  stop: "M4 4h8v8H4z",
  plus: "M8 3v10M3 8h10",
  merge: "M4.5 5v9M4.5 5c0 3 3 4.5 5.5 4.5M4.5 2a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3M11.5 8a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3",
  trash: "M3 4.5h10M6.5 4.5v-2h3v2M4.3 4.5l.5 9h6.4l.5-9",
  copy: "M5.5 5.5h8v8h-8zM10.5 5.5v-3h-8v8h3",
  send: "M8 13V3M3.5 7.5 8 3l4.5 4.5",
  clock: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 5v3l2 1.5",
  shield: "M8 1.8l5 1.9v4c0 3-2 5.3-5 6.5-3-1.2-5-3.5-5-6.5v-4z",
  theme: "M13.5 9.5A5.8 5.8 0 0 1 6.5 2.5a5.8 5.8 0 1 0 7 7",
  machine: "M2 3h12v4H2zM2 9h12v4H2zM4.5 5h.01M4.5 11h.01",
  fork: "M4.5 2v2.5A3.5 3.5 0 0 0 8 8a3.5 3.5 0 0 0 3.5-3.5V2M8 8v6",
  landing: "M8 2v8M4.5 6.5 8 10l3.5-3.5M2.5 13.5h11",
  spending: "M3 13.5V9M6.3 13.5v-8M9.7 13.5v-6M13 13.5v-11",
  resume: "M13 8a5 5 0 1 1-1.6-3.7M12 1.8v3H9",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", PATHS[name]);
  svg.append(path);
  return svg;
}
