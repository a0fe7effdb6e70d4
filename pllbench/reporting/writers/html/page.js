"use strict";

const filters = document.getElementById("filters");

function applyFilters() {
  const chosen = filters.querySelector("select").selectedIndex;
  document.querySelectorAll(".board").forEach((board, index) => (board.hidden = index !== chosen));
  const hidden = new Set([...filters.querySelectorAll("input:not(:checked)")].map((box) => box.value));
  for (const element of document.querySelectorAll("[data-kind]")) {
    element.classList.toggle("filtered", hidden.has(element.dataset.kind));
  }
  document.getElementById("filter-note").hidden = hidden.size === 0;
}

// In a column of figures, a cell without one goes last in either direction.
function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  table.querySelectorAll("th").forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const figure = (row) => (heading.cellIndex ? parseFloat(text(row).replaceAll(",", "")) : NaN);
  const compare = (first, second) =>
    Number.isNaN(figure(first)) - Number.isNaN(figure(second)) ||
    sign * (figure(first) - figure(second) || text(first).localeCompare(text(second), "en", { numeric: true }));
  for (const body of table.tBodies) body.append(...[...body.rows].sort(compare));
}

filters.hidden = false;
filters.addEventListener("change", applyFilters);
for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}
