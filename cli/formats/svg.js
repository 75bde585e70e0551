// Zoom and search for the flame graph that svg.c writes.
"use strict";

const graph = document.getElementById("graph");
const details = document.getElementById("details");
const frames = Array.from(graph.children, (element) => ({
    element,
    name: element.dataset.name.toLowerCase(),
    start: Number(element.dataset.start),
    end: Number(element.dataset.start) + Number(element.dataset.amount),
    row: Number(element.getAttribute("y")),
}));
const root = frames[0];

function addControl(tag, properties) {
    const control = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
    control.style.marginRight = "8px";
    document.getElementById("controls").append(Object.assign(control, properties));
    return control;
}

const field = addControl("input", { id: "search", type: "search", placeholder: "Search (/)" });
const reset = addControl("button", { textContent: "Reset zoom (Esc)", disabled: true });
const found = addControl("span", { id: "found" });

function zoom(focus) {
    const span = focus.end - focus.start || 1;
    for (const { element, start, end, row } of frames) {
        const shown = element === focus.element || (start < focus.end && end > focus.start);
        const left = Math.max(start, focus.start) - focus.start;
        const width = Math.min(end, focus.end) - focus.start - left;
        element.style.display = shown ? "" : "none";
        element.classList.toggle("caller", row < focus.row);
        if (shown && width > 0) {
            element.setAttribute("x", `${(100 * left) / span}%`);
            element.setAttribute("width", `${(100 * width) / span}%`);
        }
    }
    reset.disabled = focus === root;
}

function search() {
    const wanted = field.value.toLowerCase();
    const matches = frames.filter((frame) => {
        const match = wanted !== "" && frame !== root && frame.name.includes(wanted);
        return frame.element.classList.toggle("found", match);
    });
    // A match beneath another is counted once.
    let covered = 0;
    let reach = 0;
    for (const { start, end } of matches.sort((a, b) => a.start - b.start)) {
        covered += Math.max(0, end - Math.max(start, reach));
        reach = Math.max(reach, end);
    }
    const share = ((100 * covered) / root.end).toFixed(2);
    found.textContent = !wanted ? "" : matches.length ? `${share}% matched` : "No match";
}

function describe(frame) {
    details.textContent = frame
        ? frame.element.querySelector("title").textContent
        : "Click a function to zoom in. Callers are above their callees.";
}

for (const frame of frames) {
    frame.element.addEventListener("click", () => zoom(frame));
    frame.element.addEventListener("mouseenter", () => describe(frame));
}
graph.addEventListener("mouseleave", () => describe(null));
field.addEventListener("input", search);
reset.addEventListener("click", () => zoom(root));
document.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && event.target !== field) {
        zoom(root);
    } else if (event.key === "/" && event.target !== field) {
        event.preventDefault();
        field.focus();
    }
});
describe(null);
