// Filters, sorts and draws the tables. Each holds all its rows as data, and draws only the first.

const FILTERED = ["dataset", "noise", "level", "class", "status"];
const MORE_ROWS = 1000;
const PRINTED_ROWS = 300; // of a table that has no row for each case
const PAPER_WIDTH = 685; // pixels: A4 within its margins
const collator = new Intl.Collator(undefined, { numeric: true });
const phone = matchMedia("screen and (max-width: 40rem)");
const paper = matchMedia("print");
const range = (start, stop) => Array.from({ length: stop - start }, (_, i) => start + i);

function parsed(column) {
  const isNumeric = "numbers" in column;
  return {
    ...column,
    isNumeric,
    texts: isNumeric ? column.numbers.split(" ") : column.texts,
    spreads: column.spreads ? column.spreads.split(" ") : null,
    best: new Set(column.best),
    starred: new Set(column.starred),
    latex: new Map(column.latex),
  };
}

class Table {
  constructor(figure) {
    Object.assign(this, JSON.parse(figure.querySelector("script").textContent));
    this.columns = this.columns.map(parsed);
    this.wanted = new Map(); // by column, the text that a row must have there
    this.query = "";
    this.sorting = null;
    this.frame = figure.querySelector(".scroll");
    this.status = make("p", { className: "status" });
    this.frame.before(make("div", { className: "tools" }, ...this.filters(), this.links()));
    this.frame.after(this.status);
    this.draw();
    new ResizeObserver(() => this.pinNames()).observe(this.frame);
  }

  filters() {
    const controls = [];
    for (const column of this.columns.slice(0, this.names)) {
      const texts = [...new Set(column.texts.slice(0, this.count))].filter(Boolean);
      if (!FILTERED.includes(column.name) || texts.length < 2) continue;
      const options = texts.map((text) => new Option(text, text));
      const select = make("select", { ariaLabel: column.name, name: column.name });
      select.append(new Option(`Every ${column.name}`, ""), ...options);
      select.onchange = () => {
        if (select.value) this.wanted.set(column, select.value);
        else this.wanted.delete(column);
        this.draw();
      };
      controls.push(select);
    }
    if (this.count > this.limit) {
      const input = make("input", { type: "search", placeholder: "Find", ariaLabel: "Find" });
      input.oninput = () => {
        this.query = input.value.trim().toLowerCase();
        this.draw();
      };
      controls.push(input);
    }
    return controls;
  }

  links() {
    const buttons = EXPORTS.map(([name, suffix, write]) => {
      const onclick = () => download(`${this.stem}.${suffix}`, write(this, this.rows(), this.footer()));
      return make("button", { onclick }, name);
    });
    return make("span", { className: "files" }, ...buttons);
  }

  /** The positions of all rows that pass the filters, in their order. Gaps go last. */
  rows() {
    const [wanted, words] = [[...this.wanted], this.columns.filter((each) => !each.isNumeric)];
    const rows = range(0, this.count).filter(
      (row) =>
        wanted.every(([column, text]) => column.texts[row] === text) &&
        (!this.query || words.some(({ texts }) => texts[row].toLowerCase().includes(this.query))),
    );
    if (!this.sorting) return rows;
    const { column, sign } = this.sorting;
    const values = column.texts.map((text) => Number(text.replace("inf", "Infinity")));
    const compare = values.slice(0, this.count).some(Number.isNaN)
      ? (a, b) => collator.compare(column.texts[a], column.texts[b])
      : (a, b) => values[a] - values[b] || 0;
    return rows.sort((a, b) => !column.texts[a] - !column.texts[b] || sign * compare(a, b));
  }

  /** The means are over all rows, so they go when a filter is set. */
  footer() {
    return this.wanted.size || this.query ? [] : range(this.count, this.count + this.summaries);
  }

  /** A button would be blank where a printed heading is repeated on the next page. */
  heading(column, isOnPaper) {
    if (isOnPaper) return make("th", { scope: "col" }, make("span", {}, column.name));
    const sign = this.sorting?.column === column ? this.sorting.sign : 0;
    const onclick = () => {
      this.sorting = { column, sign: -sign || 1 };
      this.draw();
      this.frame.querySelector("[aria-sort] button").focus({ preventScroll: true });
    };
    const cell = make("th", { scope: "col" }, make("button", { onclick }, column.name));
    if (sign) cell.ariaSort = sign > 0 ? "ascending" : "descending";
    return cell;
  }

  caseLink(row, text) {
    const exhibit = document.getElementById(`case-${this.scenes[row]}`);
    const names = this.columns.slice(0, this.names).filter(({ name }) => name !== "class");
    const written = ({ name, texts }) =>
      `${name}=${name === "level" ? texts[row] : JSON.stringify(texts[row])}`;
    const call = `show(${names.map(written).join(", ")})`;
    const onclick = () => (exhibit ? showCase(exhibit) : showCall(text, call));
    return make("button", { onclick, className: exhibit ? "pictured" : "" }, text);
  }

  content(column, row) {
    const [text, spread] = [shown(column, row), column.spreads?.[row]];
    if (column.name === "case" && !column.isNumeric && row < this.scenes.length) {
      return [this.caseLink(row, text)];
    }
    return [
      column.best.has(row) ? make("b", {}, text) : text,
      column.starred.has(row) ? make("span", { className: "star" }, "*") : "",
      ...(spread ? [" ", make("small", {}, `± ${spread}`)] : []),
    ];
  }

  /** On a phone a row's names share one cell, which leaves room for the numbers beside it. */
  grid(columns, rows, isOnPaper) {
    const names = columns.slice(0, this.names);
    const cells = phone.matches && !isOnPaper ? [names] : names.map((column) => [column]);
    const pinned = cells.length;
    cells.push(...columns.slice(this.names).map((column) => [column]));
    const line = (cellOf) => {
      const row = make("tr", {}, ...cells.map(cellOf));
      cells.forEach(([column], i) => {
        const { classList } = row.cells[i];
        classList.toggle("name", i < pinned);
        classList.toggle("text", !column.isNumeric);
        classList.toggle("unranked", column.unranked);
      });
      return row;
    };
    const bodyRow = (row) =>
      line((some) => {
        const cell = make("td", {}, ...this.content(some[0], row));
        for (const column of some.slice(1).filter(({ texts }) => texts[row])) {
          if (column.name !== "level") cell.append(make("br"), ...this.content(column, row));
          else if (!cell.textContent.endsWith("none")) cell.append(" ", column.texts[row]);
        }
        cell.classList.toggle("long", cell.textContent.length > 28);
        return cell;
      });
    const headingCell = (some) => this.heading(some.find(isMainName) ?? some[0], isOnPaper);
    const head = make("thead", {}, line(headingCell));
    if (columns.some((column) => column.upper)) {
      const upper = line(([column]) => make("th", {}, column.upper));
      for (const cell of [...upper.cells].filter((each) => each.textContent)) {
        const before = cell.previousElementSibling;
        cell.className = "group";
        if (before?.textContent !== cell.textContent) continue;
        before.colSpan += 1;
        cell.remove();
      }
      head.prepend(upper);
    }
    const [body, foot] = [rows.map(bodyRow), this.footer().map(bodyRow)];
    const parts = [head, make("tbody", {}, ...body), ...(foot.length ? [make("tfoot", {}, ...foot)] : [])];
    return make("table", { className: isOnPaper ? "paper" : "" }, ...parts);
  }

  /** The columns of each part that fits a page. Every part has the names and the reference. */
  printedParts(rows) {
    const repeated = this.columns.filter((column) => column.isRepeated);
    const others = this.columns.filter((column) => !repeated.includes(column));
    const whole = (some) => this.columns.filter((each) => [...repeated, ...some].includes(each));
    const fits = (some) => {
      this.frame.replaceChildren(this.grid(whole(some), rows, true));
      this.frame.firstChild.style.width = "min-content";
      return this.frame.firstChild.offsetWidth <= PAPER_WIDTH;
    };
    if (fits(others)) return [this.columns];
    const parts = [];
    for (const group of Map.groupBy(others, (column) => column.upper || column).values()) {
      for (const some of fits(group) ? [group] : group.map((column) => [column])) {
        if (parts.length && fits([...parts.at(-1), ...some])) parts.at(-1).push(...some);
        else parts.push(some);
      }
    }
    return parts.length ? parts.map(whole) : [this.columns];
  }

  draw(isOnPaper = paper.matches) {
    const rows = this.rows();
    const limit = Math.max(this.limit, isOnPaper && !this.scenes.length ? PRINTED_ROWS : 0);
    const first = rows.slice(0, limit);
    const parts = isOnPaper ? this.printedParts(first) : [this.columns];
    this.frame.replaceChildren(...parts.map((columns) => this.grid(columns, first, isOnPaper)));
    this.frame.classList.toggle("tall", first.length > 60);
    this.pinNames();
    this.status.replaceChildren(rows.length ? "" : "No row matches.");
    if (rows.length > limit) {
      const onclick = () => {
        this.limit += MORE_ROWS;
        this.draw();
      };
      const more = rows.length > limit + MORE_ROWS ? "Show more" : "Show all";
      const total = `The first ${limit.toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows.`;
      this.status.append(total, " ", make("button", { onclick }, more));
    }
  }

  /** Keeps each column of names beside the last while the numbers scroll. */
  pinNames() {
    let left = 0;
    this.frame.querySelectorAll("thead tr:last-child .name").forEach((cell, i) => {
      this.frame.style.setProperty(`--left-${i + 1}`, `${left}px`);
      left += cell.getBoundingClientRect().width;
    });
  }
}

const isMainName = (column) => ["case", "algorithm"].includes(column.name);
const tables = [...document.querySelectorAll("figure.table")].map((figure) => new Table(figure));
const drawAll = (isOnPaper) => tables.forEach((table) => table.draw(isOnPaper));
let folded = [];

function setOnPaper(isOnPaper) {
  if (isOnPaper) folded.push(...document.querySelectorAll("details:not([open], .others)"));
  for (const each of folded) each.open = isOnPaper;
  if (!isOnPaper) folded = [];
  drawAll(isOnPaper);
}

addEventListener("beforeprint", () => setOnPaper(true));
addEventListener("afterprint", () => setOnPaper(false));
paper.addEventListener("change", () => setOnPaper(paper.matches));
phone.addEventListener("change", () => drawAll());
