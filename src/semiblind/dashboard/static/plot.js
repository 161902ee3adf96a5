// The look that all charts share. A chart is {traces, layout, legend} or {table, legend}.

import { element, fill } from "./text.js";

// Okabe and Ito's colours, which colour-blind readers can tell apart.
export const BLUE = "#0072b2";
export const RED = "#d55e00";
export const GREEN = "#009e73";
export const PINK = "#cc79a7";
export const AMBER = "#e69f00";
export const SKY = "#56b4e9";
export const GREY = "#8793a0";
export const INK = "#17212b";

const AXIS = { gridcolor: "#edf0f4", zeroline: false, fixedrange: true, ticklabelstandoff: 4 };

export const SHARE_AXIS = { tickformat: ".0%", hoverformat: ".1%", range: [0, 1.02], dtick: 0.25 };

export const notice = (text) => ({
  text,
  xref: "paper",
  yref: "paper",
  x: 0.5,
  y: 0.5,
  showarrow: false,
});

export function draw(figure, { traces, layout, legend, table }) {
  const entry = ([sign, colour, name]) => {
    const icon = element("i", "", sign);
    icon.style.color = colour;
    return element("li", "", icon, name);
  };
  fill(figure.querySelector(".legend"), legend.map(entry));
  if (table) return fill(figure.querySelector(".plot"), [table]);
  Plotly.react(
    figure.querySelector(".plot"),
    traces,
    {
      font: { family: "Inter, system-ui, sans-serif", size: 11, color: "#5b6773" },
      margin: { l: 42, r: 6, t: 6, b: 24 },
      showlegend: false,
      dragmode: false,
      hoverlabel: { bgcolor: "#fff", bordercolor: "#dfe4ea", font: { color: INK }, namelength: -1 },
      ...layout,
      xaxis: { ...AXIS, ...layout.xaxis },
      yaxis: { ...AXIS, ...layout.yaxis },
    },
    { displayModeBar: false, responsive: true },
  );
}
