// Makes the flame graph around this script zoom on a click, and mark the names that are searched.
(() => {
  const WIDTH = 1000, LETTER = 6.7, HAIR = 1e-10;
  const figure = document.currentScript.closest("figure");
  const status = figure.querySelector("output"), search = figure.querySelector("input");
  const boxes = [...figure.querySelectorAll("g")].map(element => {
    const [row, left, width] = element.dataset.place.split(" ").map(Number);
    const [title, rect, text] = element.children;
    return { element, title, rect, text, row, left, width, name: element.dataset.name,
             fill: rect.getAttribute("fill") };
  });
  const holds = (outer, inner) => outer.row <= inner.row && outer.left <= inner.left + HAIR &&
    outer.left + outer.width + HAIR >= inner.left + inner.width;

  function label(name, width) {
    const room = Math.floor((width - 4) / LETTER);
    return name.length <= room ? name : room >= 3 ? name.slice(0, room - 1) + "\u2026" : "";
  }

  function zoom(target) {
    for (const box of boxes) {
      const inside = holds(target, box);
      const x = inside ? (box.left - target.left) / target.width * WIDTH : 0;
      const width = inside ? box.width / target.width * WIDTH : WIDTH;
      box.element.style.display = inside || holds(box, target) ? "" : "none";
      box.element.style.opacity = inside ? 1 : 0.55;
      box.rect.setAttribute("x", x);
      box.rect.setAttribute("width", width);
      box.text.setAttribute("x", x + 3);
      box.text.textContent = label(box.name, width);
    }
  }

  search.addEventListener("input", () => {
    const found = new Set(boxes.filter(box => search.value && box.name.includes(search.value)));
    for (const box of boxes) box.rect.setAttribute("fill", found.has(box) ? "#e08fd0" : box.fill);
    // A match above another match is already part of it.
    let covered = 0, edge = 0;
    for (const box of [...found].sort((a, b) => a.left - b.left)) {
      covered += Math.max(0, box.left + box.width - Math.max(edge, box.left));
      edge = Math.max(edge, box.left + box.width);
    }
    status.textContent = search.value ? `Matches span ${(100 * covered).toFixed(2)}%` : "";
  });
  for (const box of boxes) {
    box.element.addEventListener("click", () => zoom(box));
    box.element.addEventListener("mouseover", () => { status.textContent = box.title.textContent; });
  }
})();
