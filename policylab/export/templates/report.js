const IMAGE_WIDTH = 820;

async function draw(holder) {
  const { data, layout } = JSON.parse(holder.dataset.figure);
  // WebGL traces neither print nor save as vector images.
  for (const trace of data) if (trace.type === "scattergl") trace.type = "scatter";
  layout.font = { family: getComputedStyle(holder).fontFamily, color: "#23262d", ...layout.font };
  layout.paper_bgcolor = "#fff";
  const plot = await Plotly.newPlot(holder.querySelector(".plot"), data, layout, CONFIG);
  const size = { width: IMAGE_WIDTH, height: layout.height };
  for (const button of holder.querySelectorAll("button")) {
    const image = { ...size, format: button.dataset.format, filename: holder.dataset.name };
    button.onclick = () => Plotly.downloadImage(plot, { ...image, scale: image.format === "png" ? 3 : 1 });
  }
  // A live plot keeps its screen width on paper, so a picture of it is printed instead.
  holder.querySelector("img").src = await Plotly.toImage(plot, { ...size, format: "svg" });
}

Promise.all([...document.querySelectorAll("figure")].map(draw)).then(() => {
  document.body.dataset.drawn = "true";
});
