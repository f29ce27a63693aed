// What makes the pages live and interactive. They can be read without it.

const isServed = "served" in document.body.dataset;
const main = () => document.querySelector("main");

/** @type {(selector: string, within?: ParentNode | null) => (HTMLElement | SVGElement)[]} */
const all = (selector, within = document) => Array.from(within?.querySelectorAll(selector) ?? []);

/** @type {(event: Event, selector: string) => HTMLElement | null} */
const hit = (event, selector) => (event.target instanceof Element ? event.target.closest(selector) : null);

/** @param {string | null} moment */
function age(moment) {
  const seconds = (Date.now() - Date.parse(moment ?? "")) / 1000;
  /** @type {[Intl.RelativeTimeFormatUnit, number][]} */
  const units = [
    ["day", 86400],
    ["hour", 3600],
    ["minute", 60],
  ];
  const found = units.find(([, length]) => seconds >= length);
  return found ? new Intl.RelativeTimeFormat("en").format(-Math.floor(seconds / found[1]), found[0]) : "just now";
}

/**
 * Setting the same text again would end the reader's selection.
 * @type {(element: Element, text: string) => void}
 */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// A saved report shows absolute dates, and has no tuner to ask.
function localize() {
  if (!isServed) return;
  for (const time of all("time")) setText(time, age(time.getAttribute("datetime")));
  const tuner = document.querySelector(".brand a")?.getAttribute("href") ?? "./";
  const url = new URL(tuner, location.href).href
    .replace(/\/$/, "")
    .replace(/[$!]/g, (sign) => `%${sign.charCodeAt(0).toString(16)}`);
  for (const code of all(".snippet code")) {
    setText(code, (code.textContent ?? "").replaceAll("$RINGTUNE_URL", url));
  }
}

/** @type {(button: Element, isShown: boolean) => void} */
function showSeries(button, isShown) {
  button.setAttribute("aria-pressed", String(isShown));
  for (const line of all(`g[data-series="${button.getAttribute("data-series")}"]`, button.closest("section"))) {
    line.toggleAttribute("hidden", !isShown);
  }
}

/** @param {HTMLElement} button */
async function copy(button) {
  const code = button.parentElement?.querySelector("code");
  if (!code) return;
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // Browsers deny the clipboard to pages that come over plain HTTP.
    getSelection()?.selectAllChildren(code);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

/** The frame of the schedule that is picked out, or -1 for all. */
let step = -1;

/** @param {number} move */
function stepBy(move) {
  const frames = all(".frame");
  step = move === 0 ? -1 : Math.min(Math.max(step + move, 0), frames.length - 1);
  frames.forEach((frame, index) => {
    frame.classList.toggle("past", index < step);
    frame.classList.toggle("future", step >= 0 && index > step);
  });
  for (const line of all("#narration")) line.textContent = frames[step]?.dataset.narration ?? "";
  frames[step]?.scrollIntoView({ block: "center", inline: "start" });
}

document.addEventListener("click", (event) => {
  const button = hit(event, "button");
  if (button?.matches(".copy")) copy(button);
  if (button?.dataset.series) showSeries(button, button.getAttribute("aria-pressed") !== "true");
  if (button?.dataset.step) stepBy(Number(button.dataset.step));
});

document.addEventListener("change", (event) => hit(event, "select")?.closest("form")?.requestSubmit());

document.addEventListener("pointerover", (event) => {
  const [tip] = all("#tip");
  const marked = hit(event, "[data-tip]");
  tip.toggleAttribute("hidden", !marked);
  if (marked) {
    tip.textContent = marked.dataset.tip ?? "";
    const { width, height } = tip.getBoundingClientRect();
    tip.style.left = `${Math.max(8, Math.min(event.clientX - width / 2, innerWidth - width - 8))}px`;
    tip.style.top = `${event.clientY > height + 24 ? event.clientY - height - 16 : event.clientY + 20}px`;
  }
  const entry = event.pointerType === "mouse" ? hit(event, 'button[aria-pressed="true"]') : null;
  for (const line of all("g[data-series]")) {
    const isNear = entry !== null && entry.closest("section") === line.closest("section");
    line.classList.toggle("lit", isNear && line.dataset.series === entry.dataset.series);
    line.classList.toggle("dimmed", isNear && line.dataset.series !== entry.dataset.series);
  }
});

document.addEventListener("scroll", () => all("#tip")[0].setAttribute("hidden", ""), true);

/**
 * Puts `fresh` in the page, and leaves what the reader has opened, hidden, scrolled and focused as it is.
 * @param {HTMLElement} fresh
 */
function replaceMain(fresh) {
  const key = (/** @type {Element} */ button) => `${button.closest("section")?.id} ${button.textContent}`;
  const hidden = new Set(all('button[aria-pressed="false"]').map(key));
  const opened = new Map(all("details[id]").map((details) => [details.id, details.hasAttribute("open")]));
  const scrolled = all(".scroll").map((region) => region.scrollLeft);
  const focusable = () => all("main :is(a, button, summary, [tabindex])");
  const focused = focusable().findIndex((element) => element === document.activeElement);
  main()?.replaceWith(fresh);
  for (const button of all("button[data-series]")) showSeries(button, !hidden.has(key(button)));
  for (const [id, isOpen] of opened) document.getElementById(id)?.toggleAttribute("open", isOpen);
  all(".scroll").forEach((region, index) => (region.scrollLeft = scrolled[index] ?? 0));
  focusable()[focused]?.focus({ preventScroll: true });
}

async function follow() {
  let shown = main()?.outerHTML;
  localize();
  for (let seconds; (seconds = Number(main()?.dataset.refresh)); localize()) {
    await new Promise((resume) => setTimeout(resume, seconds * 1000));
    if (document.hidden || getSelection()?.isCollapsed === false) continue;
    let fresh = null;
    try {
      const response = await fetch(location.href, { signal: AbortSignal.timeout(20000) });
      const text = response.status < 500 ? await response.text() : "";
      const page = new DOMParser().parseFromString(text, "text/html");
      fresh = page.querySelector("main");
      if (fresh) document.title = page.title;
    } catch {
      // The banner says so, and the next turn tries again.
    }
    all("#offline")[0].toggleAttribute("hidden", fresh !== null);
    if (fresh && fresh.outerHTML !== shown) {
      shown = fresh.outerHTML;
      replaceMain(fresh);
    }
  }
}

follow();
