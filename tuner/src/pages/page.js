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

document.addEventListener("click", (event) => {
  const button = hit(event, "button");
  if (button?.matches(".copy")) copy(button);
  if (button?.dataset.series) showSeries(button, button.getAttribute("aria-pressed") !== "true");
});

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
  const focusable = () => all("main :is(a, button, select, summary, [tabindex])");
  const focused = focusable().findIndex((element) => element === document.activeElement);
  const [left, top] = [scrollX, scrollY];
  main()?.replaceWith(fresh);
  for (const button of all("button[data-series]")) showSeries(button, !hidden.has(key(button)));
  for (const [id, isOpen] of opened) document.getElementById(id)?.toggleAttribute("open", isOpen);
  all(".scroll").forEach((region, index) => (region.scrollLeft = scrolled[index] ?? 0));
  focusable()[focused]?.focus({ preventScroll: true });
  scrollTo(left, top);
}

/** The page's content as the tuner has it now, or else why there is none. */
async function fetchPage() {
  try {
    // The tuner gives up on its database after 30 s.
    const options = { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(40000) };
    const response = await fetch(location.href, options);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    // A proxy's own error page is not the tuner's.
    const fresh = page.querySelector("body[data-served] main");
    if (fresh instanceof HTMLElement) {
      if (response.status >= 500) return { trouble: page.querySelector("h1")?.textContent ?? "" };
      document.title = page.title;
      return { fresh };
    }
  } catch {
    // The next turn tries again.
  }
  return { trouble: "The tuner does not answer" };
}

async function follow() {
  let shown = main()?.outerHTML;
  localize();
  for (let seconds; (seconds = Number(main()?.dataset.refresh)); localize()) {
    await new Promise((resume) => setTimeout(resume, seconds * 1000));
    if (document.hidden || getSelection()?.isCollapsed === false) continue;
    const { fresh, trouble } = await fetchPage();
    const [banner] = all("#offline");
    // The page of a failure says so itself.
    banner.toggleAttribute("hidden", !trouble || trouble === document.querySelector("h1")?.textContent);
    setText(banner, trouble ? `${trouble}, so this page may be out of date. Trying again.` : "");
    if (fresh && fresh.outerHTML !== shown) {
      shown = fresh.outerHTML;
      replaceMain(fresh);
    }
  }
}

follow();
