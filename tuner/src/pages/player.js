// The player of algorithms. It follows page.js in one script, and shares its helpers.

/** The step that the address names, or -1 for all of them. */
const currentStep = () => Math.min(Number(location.hash.match(/^#step-(\d+)$/)?.[1] ?? -1), all(".frame").length - 1);

/** Shows one step in place of the whole diagram. Every step takes the same room, so nothing moves from one to the next. */
function showStep() {
  const [diagram] = all("svg.schedule");
  if (!(diagram instanceof SVGSVGElement)) return;
  const [step, frames, row] = [currentStep(), all(".frame"), Number(diagram.dataset.row)];
  const first = Math.max(step - 1, 0);
  diagram.dataset.height ??= diagram.getAttribute("height") ?? "";
  const height = Number(diagram.dataset.height) - (step < 0 ? 0 : row * (frames.length - 2));
  diagram.setAttribute("height", String(height));
  diagram.viewBox.baseVal.height = height;
  frames.forEach((frame, index) => {
    frame.setAttribute("transform", `translate(0 ${-first * row})`);
    frame.toggleAttribute("hidden", step >= 0 && index !== first && index !== first + 1);
    frame.classList.toggle("past", index < step);
    frame.classList.toggle("future", step >= 0 && index > step);
  });
  all("#narration")[0].classList.toggle("stepping", step >= 0);
  all(".told").forEach((told, index) => told.classList.toggle("current", index === step));
  setText(all("#position")[0], step < 0 ? "" : step === 0 ? "Start" : `Step ${step} of ${frames.length - 1}`);
  for (const button of all("button[data-step]")) {
    const end = { "-1": 0, 1: frames.length - 1, 0: -1 }[button.dataset.step ?? ""];
    button.setAttribute("aria-disabled", String(step === end));
  }
}

/** @param {number} move 1 for the next step, -1 for the one before, and 0 for all. */
function stepBy(move) {
  const [player] = all("#schedule");
  if (!player) return;
  const [step, last] = [currentStep(), all(".frame").length - 1];
  const next = step < 0 && move < 0 ? last : Math.min(Math.max(step + move, 0), last);
  // A page that became too short for its scroll position would jump.
  player.style.minHeight = `${innerHeight - player.getBoundingClientRect().top}px`;
  history.replaceState(null, "", location.pathname + location.search + (move === 0 ? "" : `#step-${next}`));
  showStep();
  const [buttons] = all(".stepper");
  const { top, bottom } = buttons.getBoundingClientRect();
  if (bottom < 0 || top > innerHeight) buttons.scrollIntoView();
}

/** The query that the player shows. */
let shownQuery = location.search;

/** Loads the algorithm that the address names. The page stays, and so do the reader's focus and scroll position. */
async function showAlgorithm() {
  const query = location.search;
  if (query !== shownQuery) {
    const { fresh } = await fetchPage();
    if (query !== location.search) return;
    if (!fresh) return location.reload();
    shownQuery = query;
    replaceMain(fresh);
  }
  showStep();
}

if (document.querySelector("#schedule")) {
  document.addEventListener("click", (event) => {
    const move = hit(event, "button")?.dataset.step;
    if (move) stepBy(Number(move));
  });
  document.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    // With Alt, these keys go through the browser's history.
    if (!move || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    stepBy(move);
  });
  document.addEventListener("change", () => {
    const choices = Array.from(document.querySelectorAll("select"), ({ name, value }) => [name, value]);
    history.pushState(null, "", `?${new URLSearchParams(choices)}`);
    showAlgorithm();
  });
  addEventListener("popstate", showAlgorithm);
  showStep();
}
