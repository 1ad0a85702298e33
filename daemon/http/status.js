// Draws the status page from the two JSON documents. Whatever they say goes into the page as text, never as markup.

/** @typedef {Record<string, {value: number}>} Variants */
/** @typedef {Record<string, Record<string, Variants>>} Probes */
/** @typedef {{check: string, health: string, text: string, cause: string, action: string}} Finding */
/**
 * @typedef {object} Gpu
 * @property {number} gpu
 * @property {string} uuid
 * @property {?string} model
 * @property {?string} pci_bus_id
 * @property {string} health
 * @property {?string} skipped_because
 * @property {?number} disturbed Null without current readings.
 * @property {?number} last_success_timestamp_seconds
 * @property {Finding[]} findings
 * @property {Probes} probes
 * @property {Record<string, number>} limit_ratio
 * @property {Record<string, number>} sibling_ratio
 * @property {Record<string, number>} baseline_ratio
 */
/**
 * @typedef {object} Metrics
 * @property {string} health
 * @property {?string} driver_version
 * @property {?number} driver_up Null until the driver has been tried.
 * @property {Finding[]} findings
 * @property {{probes: Probes}} host
 * @property {Gpu[]} gpus
 */
/**
 * @typedef {object} Past
 * @property {Record<string, {title: string, unit: string}>} checks
 * @property {{uuid: string, values: Record<string, (number | null)[]>}[]} gpus
 */
/** @typedef {{name: string, style: string, points: {x: number, y: number}[]}} Curve */
/** @typedef {Node | string} Child */

const REFRESH_MS = 3000;
const SVG_TAGS = ["svg", "polyline", "line", "text", "circle"];
const PREFIXES = ["n", "µ", "m", "", "k", "M", "G", "T", "P"];
const WORST_FIRST = ["failed", "degraded", "ok", "unknown"];
const HEADLINES = { memory: "memory", h2d: "copy in", d2h: "copy out", fp32: "FP32", fp64: "FP64", tensor: "tensor" };

/** @type {(tag: string, attributes?: Record<string, string | number>, ...children: Child[]) => Element} */
function make(tag, attributes = {}, ...children) {
    const element = SVG_TAGS.includes(tag)
        ? document.createElementNS("http://www.w3.org/2000/svg", tag)
        : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
    element.append(...children);
    return element;
}

/** @type {(style: string, ...children: Child[]) => Element} */
function span(style, ...children) {
    return make("span", { class: style }, ...children);
}

/** @type {(head: string[], rows: Child[][]) => Element} */
function table(head, rows) {
    const header = make("tr", {}, ...head.map(name => make("th", {}, name)));
    return make("table", {}, header, ...rows.map(row => make("tr", {}, ...row.map(cell => make("td", {}, cell)))));
}

/** @type {(value: number | null | undefined, unit: string, digits?: number) => string} */
function quantity(value, unit, digits = 4) {
    if (typeof value !== "number") return "–";
    const rounded = Number(value.toPrecision(digits));
    const step = value ? Math.max(-3, Math.min(5, Math.floor(Math.log10(Math.abs(rounded)) / 3))) : 0;
    const number = (rounded / 1000 ** step).toLocaleString("en",
        { minimumSignificantDigits: digits, maximumSignificantDigits: digits });
    return `${number} ${PREFIXES[step + 3]}${unit}`;
}

/** @type {(ratio: number | undefined) => string} */
function percent(ratio) {
    return ratio === undefined ? "–" : `${(100 * ratio).toFixed(1)}%`;
}

/** @type {(health: string) => Element} */
function badge(health) {
    return span(`badge ${health}`, health);
}

/** @type {(gpu: Gpu) => Element} */
function gpuLink(gpu) {
    return make("a", { href: `#${gpu.uuid}` }, `GPU ${gpu.gpu}`);
}

/** @type {(finding: Finding) => Element} */
function findingView(finding) {
    return make("div", { class: `finding ${finding.health === "ok" ? "unknown" : finding.health}` },
        make("p", {}, finding.text),
        make("p", { class: "faint" }, `Likely cause: ${finding.cause}`),
        make("p", { class: "faint" }, `Next step: ${finding.action}`));
}

/**
 * One fault lowers many readings, so findings with the same cause and next step are told together.
 * @type {(findings: Finding[]) => Element[]}
 */
function findingViews(findings) {
    /** @type {Map<string, Finding>} */
    const groups = new Map();
    for (const finding of findings) {
        const key = finding.cause + finding.action, earlier = groups.get(key);
        groups.set(key, earlier ? { ...earlier, text: `${earlier.text}\n${finding.text}` } : finding);
    }
    return [...groups.values()].map(findingView);
}

/** @type {(gpu: Gpu) => string} */
function gpuNote(gpu) {
    if (gpu.skipped_because) return `skipped: ${gpu.skipped_because}`;
    return gpu.disturbed ? "disturbed by another process, and not judged" : "";
}

/** @type {(gpu: Gpu) => Element} */
function verdictView(gpu) {
    const probed = gpu.last_success_timestamp_seconds;
    const when = probed ? `measured ${new Date(1000 * probed).toLocaleString()}` : "not measured yet";
    return make("div", { class: "verdict" },
        make("div", {}, badge(gpu.health), gpuLink(gpu), span("model", gpu.model ?? ""), span("note", gpuNote(gpu)),
            span("faint when", when)),
        ...findingViews(gpu.findings));
}

/** @type {(gpu: Gpu, past: Past, check: string) => (number | null)[]} */
function historyOf(gpu, past, check) {
    return past.gpus.find(other => other.uuid === gpu.uuid)?.values[check] ?? [];
}

/**
 * The history outlasts the readings, so its end is current only while the GPU has undisturbed ones.
 * @type {(gpu: Gpu, past: Past, check: string) => Element}
 */
function rateView(gpu, past, check) {
    const value = gpu.disturbed === 0 ? historyOf(gpu, past, check).at(-1) : null;
    const finding = gpu.findings.find(other => other.check === check);
    return span(finding ? `low ${finding.health}` : "", quantity(value, past.checks[check].unit));
}

/** @type {(gpus: Gpu[], past: Past) => Element} */
function siblingsView(gpus, past) {
    const rows = gpus.map(gpu => [
        gpuLink(gpu),
        ...Object.keys(HEADLINES).map(check => span("", rateView(gpu, past, check),
            check in gpu.sibling_ratio ? span("faint share", percent(gpu.sibling_ratio[check])) : "")),
    ]);
    return make("section", { id: "siblings" },
        make("h2", {}, "Rates", span("faint", "and how they compare with the other GPUs of the model")),
        table(["", ...Object.values(HEADLINES)], rows));
}

/**
 * The scale spans at least 5%, so that noise looks flat and a loss worth a finding does not.
 * @type {(history: (number | null)[]) => Child}
 */
function sparkline(history) {
    const values = history.flatMap(value => value ?? []);
    if (values.length < 2) return "–";
    const most = Math.max(...values) * 1.02, least = Math.min(...values, most * 0.95);
    const points = values.map((value, i) =>
        `${160 * i / (values.length - 1)},${1 + 18 * (most - value) / (most - least)}`);
    return make("svg", { class: "first spark", width: 160, height: 20 },
        make("polyline", { points: points.join(" ") }));
}

/** @type {(gpu: Gpu, past: Past) => Child} */
function ratesView(gpu, past) {
    const checks = Object.keys(past.checks).filter(check => historyOf(gpu, past, check).some(Boolean));
    if (!checks.length) return "";
    const rows = checks.map(check => {
        const share = gpu.limit_ratio[check];
        return [
            past.checks[check].title,
            rateView(gpu, past, check),
            span("", share === undefined ? "" : make("progress", { value: share }), span("share", percent(share))),
            percent(gpu.sibling_ratio[check]),
            percent(gpu.baseline_ratio[check]),
            sparkline(historyOf(gpu, past, check)),
        ];
    });
    const rounds = historyOf(gpu, past, checks[0]).length;
    const recent = rounds > 1 ? `last ${rounds} rounds` : "history";
    return table(["", "now", "of the limit", "of its siblings", "of its baseline", recent], rows);
}

/** @type {(loop: Probes[string] | undefined) => Child} */
function schedulesView(loop) {
    if (!loop) return "";
    const rows = Object.keys(loop.wall_seconds ?? {}).map(flag => [
        flag,
        ...["wall", "event", "cpu", "wakeup"].map(clock => quantity(loop[`${clock}_seconds`]?.[flag]?.value, "s")),
        percent(loop.cpu_ratio?.[flag]?.value),
    ]);
    return make("div", { id: "schedules" }, make("h3", {}, "Busy loop, by scheduling flag"),
        table(["", "wall", "event", "CPU", "wake-up", "CPU share"], rows));
}

/**
 * Both axes are logarithmic: x is a power of two and y a power of ten.
 * @type {(name: string, style: string, seconds: Variants | undefined) => Curve}
 */
function curveOf(name, style, seconds = {}) {
    const points = Object.entries(seconds)
        .filter(([, reading]) => reading.value > 0)
        .map(([elements, reading]) => ({ x: Math.log2(Number(elements)), y: Math.log10(reading.value) }));
    return { name, style, points };
}

/** @type {(curves: Curve[]) => Element} */
function chart(curves) {
    const all = curves.flatMap(curve => curve.points), xs = all.map(point => point.x), ys = all.map(point => point.y);
    const left = Math.floor(Math.min(...xs)), right = Math.max(...xs, left + 1);
    const bottom = Math.floor(Math.min(...ys)), top = Math.floor(Math.max(...ys)) + 1;
    /** @type {(power: number) => number} */
    const x = power => 60 + 440 * (power - left) / (right - left);
    /** @type {(power: number) => number} */
    const y = power => 8 + 122 * (top - power) / (top - bottom);

    const svg = make("svg", { class: "curves", viewBox: "0 0 520 150", role: "img", "aria-label": "Time by size" });
    for (let power = bottom; power <= top; power++)
        svg.append(make("line", { x1: 56, x2: 510, y1: y(power), y2: y(power) }),
            make("text", { x: 50, y: y(power) + 4, "text-anchor": "end" }, quantity(10 ** power, "s", 1)));
    for (let power = left; power <= right; power += 2)
        svg.append(make("text", { x: x(power), y: 146, "text-anchor": "middle" }, `2^${power}`));
    for (const { style, points } of curves)
        svg.append(make("polyline", { class: style, points: points.map(at => `${x(at.x)},${y(at.y)}`).join(" ") }),
            ...points.map(at => make("circle", { class: style, cx: x(at.x), cy: y(at.y), r: 3 })));
    return svg;
}

/** @type {(gpuProbes: Probes, hostProbes: Probes) => Child} */
function curvesView(gpuProbes, hostProbes) {
    const curves = [
        curveOf("GPU", "first", gpuProbes.vector_add?.wall_seconds),
        curveOf("CPU", "second", hostProbes.host_vector_add?.wall_seconds),
    ].filter(curve => curve.points.length);
    if (!curves.length) return "";
    const legend = curves.map(curve => span(curve.style, `● ${curve.name}`));
    return make("div", {}, make("h3", {}, "Vector add, wall time by elements", ...legend), chart(curves));
}

/** @type {(gpu: Gpu, metrics: Metrics, past: Past) => Element} */
function gpuView(gpu, metrics, past) {
    const identity = [gpu.model, gpu.pci_bus_id, gpu.uuid].filter(Boolean).join(" · ");
    return make("section", { id: "detail" },
        make("h2", {}, `GPU ${gpu.gpu}`, span("faint", identity)),
        gpu.disturbed === null ? make("p", {}, "No current readings.") : "",
        ratesView(gpu, past),
        make("div", { class: "columns" },
            schedulesView(gpu.probes.busy_loop), curvesView(gpu.probes, metrics.host.probes)));
}

/** @type {(metrics: Metrics, past: Past) => Child[]} */
function pageView(metrics, past) {
    const { gpus } = metrics;
    const verdicts = make("section", { id: "verdicts" }, ...findingViews(metrics.findings), ...gpus.map(verdictView));
    if (!gpus.length) {
        const curves = curvesView({}, metrics.host.probes);
        verdicts.prepend(make("h2", {}, metrics.driver_up === null ? "Looking for GPUs" : "No GPU is being probed"));
        return [verdicts, curves && make("section", {}, make("h2", {}, "Host"), curves)];
    }
    const chosen = gpus.find(gpu => `#${gpu.uuid}` === location.hash)
        ?? WORST_FIRST.flatMap(health => gpus.filter(gpu => gpu.health === health))[0];
    return [verdicts, gpus.length > 1 ? siblingsView(gpus, past) : "", gpuView(chosen, metrics, past)];
}

/** @type {(selector: string) => HTMLElement} */
function find(selector) {
    return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @type {(metrics: Metrics, past: Past) => void} */
function draw(metrics, past) {
    const main = make("main", {}, ...pageView(metrics, past));
    document.title = `${metrics.health} · gpupulse`;
    find("#summary").replaceChildren(badge(metrics.health),
        span("faint", metrics.driver_version ? `driver ${metrics.driver_version}` : ""));
    // Replacing an unchanged page would drop the reader's selection and focus.
    if (!main.isEqualNode(find("main"))) find("main").replaceWith(main);
}

/** @type {(name: string) => Promise<any>} */
async function load(name) {
    // fetch() refuses an address with a password in it, which the page's own may have.
    const address = new URL(name, location.origin + location.pathname);
    const patience = new AbortController();
    setTimeout(() => patience.abort(), REFRESH_MS);
    const response = await fetch(address, { signal: patience.signal });
    if (!response.ok) throw new Error(response.statusText);
    return response.json();
}

/** @type {?[Metrics, Past]} */
let latest = null;
let heard = new Date();

/** @type {() => Promise<void>} */
async function refresh() {
    const documents = await Promise.all([load("metrics.json"), load("history.json")]).catch(() => null);
    setTimeout(refresh, REFRESH_MS);
    document.body.classList.toggle("stale", !documents);
    find("#silence").hidden = documents !== null;
    if (documents) {
        latest = documents;
        heard = new Date();
        draw(...documents);
    } else {
        find("#silence").textContent =
            `The daemon has not answered since ${heard.toLocaleString()}. This page is out of date.`;
        document.title = "no answer · gpupulse";
    }
}

addEventListener("hashchange", () => {
    if (latest) find("main").replaceChildren(...pageView(...latest));
    document.querySelector("#detail")?.scrollIntoView({ block: "nearest" });
});
refresh();
