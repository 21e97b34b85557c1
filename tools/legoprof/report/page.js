// Gives each figure a button that saves it as an SVG file.
document.querySelectorAll("figure").forEach((figure, index) => {
  const svg = figure.querySelector("svg");
  const caption = figure.querySelector("figcaption");
  if (!svg || !caption) return;
  const link = document.createElement("a");
  link.className = "save";
  link.textContent = "Save SVG";
  link.download = `figure-${index + 1}.svg`;
  link.href = URL.createObjectURL(
    new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" }));
  caption.append(" ", link);
});
