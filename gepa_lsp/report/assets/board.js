// Every candidate's score on every validation row. A canvas, since it can hold 50,000 cells.

const BOARD_ROW = 18;
const ZOOMED_CELL = 12;

/** For each validation example: its top score, how many candidates reach it, and the sum of its scores. */
function boardColumns() {
  return run.candidates[0].scores.map((_, row) => {
    const scores = run.candidates.map((candidate) => candidate.scores[row]);
    const top = Math.max(...scores);
    return { row, top, holders: scores.filter((value) => value === top).length, sum: scores.reduce((a, b) => a + b) };
  });
}

function paintBoard(canvas, rows, columns, cell, offset) {
  const [width, height, ratio] = [canvas.clientWidth, rows.length * BOARD_ROW, devicePixelRatio];
  Object.assign(canvas, { width: Math.round(width * ratio), height: Math.round(height * ratio) });
  const pen = canvas.getContext("2d");
  const colours = Object.fromEntries(
    ["empty", "partial", "champion", "faulty"].map((kind) => [kind, getComputedStyle(byId(`key-${kind}`)).color]),
  );
  colours.paper = getComputedStyle(document.body).backgroundColor;
  // On whole device pixels, so that neighbouring cells leave no seam.
  const box = (kind, x, y, w, h) => {
    const [left, top] = [Math.round(x * ratio), Math.round(y * ratio)];
    pen.fillStyle = colours[kind];
    pen.fillRect(left, top, Math.round((x + w) * ratio) - left, Math.round((y + h) * ratio) - top);
  };
  const [w, h] = [cell >= 5 ? cell - 1 : cell, BOARD_ROW - 3];
  const { low, high } = run.scale;
  const first = Math.floor(offset / cell);
  const visible = columns.slice(first, Math.ceil((offset + width) / cell));
  rows.forEach(({ index, scores }, line) => {
    const y = line * BOARD_ROW + 1;
    visible.forEach(({ row, top, holders }, position) => {
      const x = (first + position) * cell - offset;
      const bar = (h * (scores[row] - low)) / (high - low);
      const champion = scores[row] === top && top > low;
      box("empty", x, y, w, h);
      box(champion ? "champion" : "partial", x, y + h - bar, w, bar);
      if (champion && holders === 1) {
        const dot = Math.min(4, w);
        box(bar > h / 2 ? "paper" : "champion", x + (w - dot) / 2, y + (bar > h / 2 ? h - bar / 2 : h / 4) - 2, dot, 4);
      }
      if (outcome("val", index, row)?.error) {
        const stem = Math.min(2, w);
        box("faulty", x + (w - stem) / 2, y + 2, stem, 7);
        box("faulty", x + (w - stem) / 2, y + 11, stem, 2);
      }
    });
  });
}

function boardLabel(candidate) {
  const { index, mean, frontier } = candidate;
  return html(
    "div",
    { id: `board-${index}`, onclick: () => select(index), ondblclick: () => openDiff(index) },
    glyph(candidate),
    frontier && span("unseen", `${STILL_USEFUL}:`),
    span("index", index ? `${index}` : "original"),
    span("number", score(mean)),
  );
}

function boardReadout({ index, scores }, { row, top, holders }) {
  const example = run.examples.val[row];
  const result = outcome("val", index, row);
  const standing =
    scores[row] < top
      ? `top score ${score(top)}`
      : holders === 1
        ? "no other does as well"
        : `level with ${plural(holders - 1, "other")}`;
  return [
    span("", `${capital(named(index))} on ${example.where}`),
    result && mark(result),
    span("note", standing),
    span("note rest", example.inputs.map(([, text]) => text.slice(0, 200)).join(" · ")),
  ];
}

function showBoard() {
  const rows = run.ranked.map((index) => run.candidates[index]);
  const inFileOrder = boardColumns();
  const hardestFirst = inFileOrder.toSorted((a, b) => a.sum - b.sum);
  const columns = () => (view.order === "hardest" ? hardestFirst : inFileOrder);
  const fitted = () => Math.min(28, scroller.clientWidth / inFileOrder.length);
  const cell = () => Math.max(fitted(), view.zoom ? ZOOMED_CELL : 0);
  const at = { line: 0, column: 0 };

  const point = (line, column) => {
    Object.assign(at, { line: clamp(line, 0, rows.length - 1), column: clamp(column, 0, inFileOrder.length - 1) });
    Object.assign(cursor.style, {
      left: `${at.column * cell()}px`,
      top: `${at.line * BOARD_ROW}px`,
      width: `${cell()}px`,
    });
    fill(readout, boardReadout(rows[at.line], columns()[at.column]));
  };
  const pointAt = ({ offsetX, offsetY }) =>
    point(Math.floor(offsetY / BOARD_ROW), Math.floor((offsetX + scroller.scrollLeft) / cell()));
  const open = () => showExample(rows[at.line].index, columns()[at.column].row);
  const onkeydown = (event) => {
    const moves = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
    const far = { PageUp: [0, -20], PageDown: [0, 20], Home: [0, -Infinity], End: [0, Infinity] };
    const move = { ...moves, ...far }[event.key];
    if (event.key === "Enter") open();
    if (!move) return;
    event.preventDefault();
    point(at.line + move[0], at.column + move[1]);
    cursor.scrollIntoView({ block: "nearest", inline: "nearest" });
  };
  const onclick = (event) => {
    pointAt(event);
    open();
  };

  const canvas = html("canvas", { onmousemove: pointAt, onclick, style: { height: `${rows.length * BOARD_ROW}px` } });
  const cursor = html("div", { class: "cursor" });
  const track = html("div", { class: "track" }, canvas, cursor);
  const paint = () => paintBoard(canvas, rows, columns(), cell(), scroller.scrollLeft);
  const label = "Scores by row. The arrow keys move between cells, and Enter shows the row.";
  const scroller = html(
    "div",
    {
      id: "board-cells",
      class: "scroller",
      tabindex: 0,
      role: "application",
      "aria-label": label,
      onscroll: paint,
      onkeydown,
    },
    track,
  );
  const readout = html("p", { id: "board-readout", "aria-live": "polite" });
  const labels = rows.map(boardLabel);
  const controls = html("div", { class: "controls" });
  const key = (kind, text) => [html("span", { id: `key-${kind}`, class: `swatch ${kind}` }), text];
  fill(
    byId("board"),
    heading(
      "Scores by row",
      note(`${plural(rows.length, "prompt")} down, ${plural(inFileOrder.length, "validation row")} across`),
      controls,
    ),
    html("div", { class: "board" }, html("div", { class: "labels" }, labels), scroller),
    readout,
    nodeLegend(
      key("champion", "top score on the row"),
      key("sole", "no other does as well"),
      key("partial", "lower score, by height"),
      key("empty", `score ${score(run.scale.low)}`),
      key("faulty", "error"),
    ),
  );

  const draw = () => {
    fill(
      controls,
      choice("order", "Order of rows", view.order, [
        ["hardest", "Hardest first"],
        ["file", "File order"],
      ]),
      fitted() < ZOOMED_CELL / 2 &&
        choice("zoom", "Size", view.zoom, [
          [false, "Fit"],
          [true, "Zoom"],
        ]),
    );
    track.style.width = `${Math.floor(cell() * inFileOrder.length)}px`;
    canvas.style.width = `${Math.min(scroller.clientWidth, track.clientWidth)}px`;
    paint();
    point(at.line, at.column);
  };
  onWidth(scroller, draw);
  watchers.push({ keys: ["order", "zoom"], draw });
  watch(["candidate"], () =>
    labels.forEach((row, line) => row.classList.toggle("chosen", rows[line].index === selectedIndex())),
  );
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paint);
  new MutationObserver(paint).observe(document.body, { attributes: true });
}
