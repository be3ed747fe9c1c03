const PRINTED_WIDTH = 670; // what A4 and Letter leave between the margins, in CSS pixels

async function draw(holder) {
  const { data, layout } = JSON.parse(holder.dataset.figure);
  // WebGL traces neither print nor save as vector images.
  for (const trace of data) if (trace.type === "scattergl") trace.type = "scatter";
  layout.font = { family: getComputedStyle(holder).fontFamily, color: "#23262d", ...layout.font };
  layout.paper_bgcolor = "#fff";
  // A plot is not laid out again for paper, so it keeps one width and is scaled down instead.
  layout.width = Math.max(holder.clientWidth, PRINTED_WIDTH);
  holder.style.setProperty("--printed-scale", PRINTED_WIDTH / layout.width);
  const plot = await Plotly.newPlot(holder.querySelector(".plot"), data, layout, CONFIG);
  for (const button of holder.querySelectorAll("button")) {
    const { format } = button.dataset;
    const size = { width: layout.width, height: layout.height, scale: format === "png" ? 3 : 1 };
    button.onclick = () => Plotly.downloadImage(plot, { format, filename: holder.dataset.name, ...size });
  }
}

(async () => {
  for (const holder of document.querySelectorAll("figure")) {
    await new Promise((resume) => setTimeout(resume)); // the text can be read and scrolled meanwhile
    await draw(holder);
  }
  document.body.dataset.drawn = "true";
})();
