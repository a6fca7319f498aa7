// Some rows of a table as a file. With all rows in their first order, these are the files that
// formats.py and latex.py write, which also supply everything but the rows.

const DASH = "–";
const shown = (column, row) => column.texts[row] || (column.isNumeric ? DASH : "");

function asCsv({ columns, note }, rows) {
  const inert = (text) => (/^\s*[=+\-@]/.test(text) ? `'${text}` : text);
  const quoted = (text) => (/[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const fields = columns.flatMap(({ heading, texts, spreads, isNumeric }) => [
    [heading, (row) => (isNumeric ? texts[row] : inert(texts[row]))],
    ...(spreads ? [[`${heading} sd`, (row) => spreads[row]]] : []),
  ]);
  if (note) fields.push(["note", () => inert(note)]);
  const lines = [
    fields.map(([heading]) => inert(heading)),
    ...rows.map((row) => fields.map(([, cell]) => cell(row))),
  ];
  return `\ufeff${lines.map((cells) => `${cells.map(quoted).join(",")}\r\n`).join("")}`;
}

function asMarkdown({ columns, markdown }, rows, footer) {
  const plain = (text) => text.trim().replace(/\s+/g, " ").replace(/[\\`*_[\]<>|&~$]/g, "\\$&");
  const cell = (column, row) => {
    const [text, spread] = [plain(shown(column, row)), column.spreads?.[row]];
    const star = column.starred.has(row) ? "\\*" : "";
    return (column.best.has(row) ? `**${text}**` : text) + star + (spread ? ` ± ${spread}` : "");
  };
  const line = (row) => `| ${columns.map((column) => cell(column, row)).join(" | ")} |\n`;
  return markdown + [...rows, ...footer].map(line).join("");
}

function asLatex({ columns, bands, pageRows, isTight }, rows, footer) {
  const cell = (column, row) => {
    let text = shown(column, row);
    if (!column.isNumeric) return column.latex.get(text) ?? text;
    text = text.split("-").join("$-$").replace(DASH, "--");
    if (column.best.has(row)) text = `\\textbf{${text}}`;
    if (column.starred.has(row)) text += "$^{*}$";
    const spread = column.spreads?.[row];
    if (!spread) return text;
    if (!isTight) return `${text} $\\pm$ ${spread}`;
    return `\\begin{tabular}[t]{@{}r@{}}${text} \\\\ $\\pm$${spread}\\end{tabular}`;
  };
  const floats = [];
  for (const band of bands) {
    const lines = [...rows, ...footer].map((row) => {
      const cells = band.columns.map((position) => cell(columns[position], row));
      return `${row === footer[0] ? "\\midrule\n" : ""}${cells.join(" & ")} \\\\\n`;
    });
    for (let start = 0; start < (lines.length || 1); start += pageRows) {
      const some = lines.slice(start, start + pageRows).join("");
      floats.push((start ? band.reopening : band.opening) + some + band.closing);
    }
  }
  return `% Needs booktabs.\n${floats.join(floats.length > 8 ? "\\clearpage\n" : "")}`;
}

const EXPORTS = [["CSV", "csv", asCsv], ["Markdown", "md", asMarkdown], ["LaTeX", "tex", asLatex]];

function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
