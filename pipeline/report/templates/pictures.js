// Enlarges the gallery's pictures, and switches them between labels and errors.

/** An element with these properties and children. A string among the children stays text. */
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const viewer = document.querySelector("dialog");
const [large, thumbnails] = viewer.querySelectorAll(".large, .tiles");
const switches = document.querySelectorAll(".switch input");

function enlarge(tile) {
  for (const each of thumbnails.children) each.ariaCurrent = each === tile;
  large.replaceChildren(...tile.cloneNode(true).childNodes);
}

/** Opens a case at one of its tiles; by default at the first that has a score. */
function showCase(exhibit, position = -1) {
  viewer.querySelector("h3").textContent = exhibit.querySelector("h3").textContent;
  viewer.style = exhibit.getAttribute("style");
  thumbnails.replaceChildren(...exhibit.querySelector(".tiles").cloneNode(true).children);
  const tiles = [...thumbnails.children];
  const scored = tiles.find((tile) => tile.querySelector("small").textContent);
  enlarge(tiles[position] ?? scored ?? tiles[0]);
  viewer.showModal();
}

/** For a case whose pictures the page has no room for. */
function showCall(title, call) {
  viewer.querySelector("h3").textContent = title;
  thumbnails.replaceChildren();
  const advice = "This page has no picture of this case. In Python, this draws it:";
  large.replaceChildren(make("p", {}, advice), make("code", {}, `fuzzsweep.load(folder).${call}`));
  viewer.showModal();
}

document.addEventListener("click", ({ target }) => {
  const tile = target.closest(".tile");
  if (target === viewer) viewer.close();
  else if (tile && viewer.contains(tile)) enlarge(tile);
  else if (tile) showCase(tile.closest("article"), [...tile.parentNode.children].indexOf(tile));
});

viewer.addEventListener("keydown", ({ key }) => {
  const tiles = [...thumbnails.querySelectorAll(":enabled")];
  const current = tiles.findIndex((tile) => tile.ariaCurrent === "true");
  const next = tiles[current + { ArrowLeft: -1, ArrowRight: 1 }[key]];
  if (next) enlarge(next);
});

for (const each of switches) {
  each.addEventListener("change", () => {
    for (const other of switches) other.checked = each.checked;
    document.body.classList.toggle("with-errors", each.checked);
  });
}

for (const link of document.querySelectorAll("a[data-image]")) {
  link.href = document.getElementById(link.dataset.image).getAttribute("href");
}
