// A click on a heading sorts its table, and another reverses it. Cells without a number go last.
const collator = new Intl.Collator(undefined, { numeric: true });

document.addEventListener("click", (event) => {
  const heading = event.target.closest("th button")?.parentElement;
  if (!heading) return;
  const table = heading.closest("table");
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");

  const body = table.tBodies[0];
  body.append(...[...body.rows].sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    const gaps = ("value" in b.dataset) - ("value" in a.dataset);
    if (gaps) return gaps;
    if ("value" in a.dataset) return sign * (a.dataset.value - b.dataset.value);
    return sign * collator.compare(a.textContent, b.textContent);
  }));
});
