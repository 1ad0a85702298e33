// Draws the status page from the two JSON documents. Whatever they say goes into the page as text, never as markup.

/** @typedef {{value: number}} Reading */
/** @typedef {Record<string, Record<string, Record<string, Reading>>>} Probes */
/** @typedef {{check: string, health: string, text: string, cause: string, action: string}} Finding */
/** @typedef {Record<string, number>} Ratios */
/**
 * @typedef {{gpu: number, uuid: string, model: ?string, health: string, skipped: ?string, skipped_because: ?string,
 *   disturbed: ?number, findings: Finding[], probes: Probes, limit_ratio: Ratios, sibling_ratio: Ratios,
 *   baseline_ratio: Ratios, last_success_timestamp_seconds: ?number}} Gpu
 */
/**
 * @typedef {{health: string, driver_version: ?string, findings: Finding[], host: {probes: Probes}, gpus: Gpu[]}}
 * Metrics
 */
/**
 * @typedef {{checks: Record<string, {title: string, unit: string}>, gpus: {uuid: string, values: Record<string,
 * ?number[]>}[]}} Past
 */
/** @typedef {Node | string} Child */

const REFRESH_MS = 3000;
const SVG_TAGS = [ "svg", "polyline", "line", "text", "circle" ];

/** @type {(tag: string, attributes?: Record<string, string | number>, ...children: Child[]) => Element} */
function make(tag, attributes = {}, ...children) {
    const element = SVG_TAGS.includes(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag)
                                           : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes))
        element.setAttribute(name, String(value));
    element.append(...children);
    return element;
}

/** @type {(value: number | undefined, unit: string) => string} */
function quantity(value, unit) {
    if (value === undefined)
        return "–";
    const step = value ? Math.max(-3, Math.min(5, Math.floor(Math.log10(value) / 3))) : 0;
    return `${Number((value / 1000 ** step).toPrecision(4))} ${["n", "µ", "m", "", "k", "M", "G", "T", "P"][step + 3]}${
        unit}`;
}

/** @type {(ratio: number | undefined) => string} */
function percent(ratio) {
    return ratio === undefined ? "–" : `${(100 * ratio).toFixed(1)}%`;
}

/** @type {(head: string[], rows: Child[][]) => Element} */
function table(head, rows) {
    return make("table", {}, make("tr", {}, ...head.map(name => make("th", {}, name))),
                ...rows.map(row => make("tr", {}, ...row.map(cell => make("td", {}, cell)))));
}

/** @type {(health: string) => Element} */
function badge(health) {
    return make("span", {class : `badge ${health}`}, health);
}

/** @type {(finding: Finding) => Element} */
function findingView(finding) {
    return make("div", {class : `finding ${finding.health === "ok" ? "unknown" : finding.health}`},
                make("p", {}, finding.text), make("p", {class : "faint"}, `Likely cause: ${finding.cause}`),
                make("p", {class : "faint"}, `Next step: ${finding.action}`));
}

/** @type {(gpu: Gpu) => Element} */
function verdictView(gpu) {
    const probed = gpu.last_success_timestamp_seconds;
    const notes = [ gpu.model ?? "", probed ? `probed ${new Date(1000 * probed).toLocaleString()}` : "not probed yet" ];
    if (gpu.skipped)
        notes.push(`skipped, since ${gpu.skipped_because}`);
    else if (gpu.disturbed)
        notes.push("disturbed by another process, and not judged");
    return make("div", {class : "verdict"}, badge(gpu.health), make("a", {href : `#${gpu.uuid}`}, `GPU ${gpu.gpu}`),
                make("span", {class : "faint"}, notes.filter(Boolean).join(" · ")), ...gpu.findings.map(findingView));
}

/**
 * The scale spans at least 5%, so that noise looks flat and a loss worth a finding does not.
 * @type {(values: number[]) => Child}
 */
function sparkline(values) {
    if (values.length < 2)
        return "–";
    const most = Math.max(...values) * 1.01, least = Math.min(...values, most * 0.95);
    const points =
        values.map((value, i) => `${120 * i / (values.length - 1)},${1 + 18 * (most - value) / (most - least)}`);
    return make("svg", {class : "first spark", width : 120, height : 20},
                make("polyline", {points : points.join(" ")}));
}

/** @type {(gpu: Gpu, past: Past) => Element} */
function ratesView(gpu, past) {
    const history = past.gpus.find(other => other.uuid === gpu.uuid)?.values ?? {};
    const rows = Object.entries(past.checks).flatMap(([ name, check ]) => {
        const values = (history[name] ?? []).filter(value => value), share = gpu.limit_ratio[name];
        if (!values.length)
            return [];
        const finding = gpu.findings.find(other => other.check === name);
        return [ [
            make("span", {class : finding?.health ?? ""}, check.title), quantity(values[values.length - 1], check.unit),
            share === undefined ? "–" : make("span", {}, make("meter", {value : share}), percent(share)),
            percent(gpu.sibling_ratio[name]), percent(gpu.baseline_ratio[name]), sparkline(values)
        ] ];
    });
    return table([ "", "last judged", "of the limit", "of its siblings", "of its baseline", "recent rounds" ], rows);
}

/** @type {(loop: Probes[string]) => Element} */
function schedulesView(loop) {
    const rows = Object.keys(loop.wall_seconds ?? {})
                     .map(flag => [flag,
                                   ...["wall", "event", "cpu", "wakeup"].map(
                                       clock => quantity(loop[`${clock}_seconds`]?.[flag]?.value, "s")),
                                   percent(loop.cpu_ratio?.[flag]?.value)]);
    return make("div", {}, make("h3", {}, "Busy loop, by scheduling flag"),
                table([ "", "wall", "event", "CPU", "wake-up", "CPU share" ], rows));
}

/** @type {(gpuProbes: Probes, hostProbes: Probes) => Element} */
function curvesView(gpuProbes, hostProbes) {
    const curves =
        [
            {name : "GPU", style : "first", readings : gpuProbes.vector_add?.wall_seconds},
            {name : "CPU", style : "second", readings : hostProbes.host_vector_add?.wall_seconds},
        ].filter(curve => curve.readings)
            .map(curve => ({
                     ...curve,
                     points : Object.entries(curve.readings ?? {})
                                  .map(([ size, reading ]) => [Math.log2(Number(size)), Math.log10(reading.value)]),
                 }));
    const xs = curves.flatMap(curve => curve.points.map(point => point[0])),
          ys = curves.flatMap(curve => curve.points.map(point => point[1]));
    const left = Math.min(...xs), right = Math.max(...xs, left + 1), bottom = Math.floor(Math.min(...ys)),
          top = Math.floor(Math.max(...ys)) + 1;
    const x = (/** @type {number} */ power) => 60 + 430 * (power - left) / (right - left);
    const y = (/** @type {number} */ power) => 8 + 122 * (top - power) / (top - bottom);
    const chart = make(
        "svg", {class : "curves", viewBox : "0 0 520 150", role : "img", "aria-label" : "Wall time by array size"});
    for (let power = bottom; power <= top; power++)
        chart.append(
            make("line", {x1 : 56, x2 : 500, y1 : y(power), y2 : y(power)}),
            make("text", {x : 50, y : y(power) + 4, "text-anchor" : "end"}, quantity(1.00001 * 10 ** power, "s")));
    for (const power of new Set(xs))
        chart.append(make("text", {x : x(power), y : 146, "text-anchor" : "middle"}, `2^${Number(power.toFixed(1))}`));
    for (const {style, points} of curves)
        chart.append(
            make("polyline", {class : style, points : points.map(point => `${x(point[0])},${y(point[1])}`).join(" ")}),
            ...points.map(
                point =>
                    make("circle", {class : style, cx : x(point[0]), cy : y(point[1]), r : 3, fill : "currentColor"})));
    return make("div", {},
                make("h3", {}, "Vector add, wall time by elements",
                     ...curves.map(curve => make("span", {class : curve.style}, ` ● ${curve.name}`))),
                chart);
}

/** @type {(gpu: Gpu, metrics: Metrics, past: Past) => Element} */
function gpuView(gpu, metrics, past) {
    const section = make("section", {id : gpu.uuid}, make("h2", {}, `GPU ${gpu.gpu} · ${gpu.model ?? ""}`),
                         make("p", {class : "faint"}, gpu.uuid));
    if (!gpu.probes.telemetry && !Object.keys(gpu.limit_ratio).length && !gpu.probes.busy_loop)
        section.append(
            make("p", {}, gpu.skipped ? `No current readings: ${gpu.skipped_because}.` : "No current readings."));
    else
        section.append(ratesView(gpu, past));
    section.append(make("div", {class : "columns"}, gpu.probes.busy_loop ? schedulesView(gpu.probes.busy_loop) : "",
                        gpu.probes.vector_add ? curvesView(gpu.probes, metrics.host.probes) : ""));
    return section;
}

/** @type {(metrics: Metrics, past: Past) => Element[]} */
function pageView(metrics, past) {
    const verdicts =
        make("section", {id : "verdicts"}, ...metrics.findings.map(findingView), ...metrics.gpus.map(verdictView));
    if (metrics.gpus.length)
        return [ verdicts, ...metrics.gpus.map(gpu => gpuView(gpu, metrics, past)) ];
    verdicts.prepend(make("h2", {}, "No GPU is being probed"));
    return metrics.host.probes.host_vector_add
               ? [ verdicts, make("section", {}, make("h2", {}, "Host"), curvesView({}, metrics.host.probes)) ]
               : [ verdicts ];
}

/** @type {(name: string) => Promise<any>} */
async function load(name) {
    // fetch() refuses an address with a password in it, which the page's own may have.
    const response =
        await fetch(new URL(name, location.origin + location.pathname), {signal : AbortSignal.timeout(REFRESH_MS)});
    if (!response.ok)
        throw new Error(response.statusText);
    return response.json();
}

const [main, summary, silence] =
    [ "main", "#summary", "#silence" ].map(name => /** @type {HTMLElement} */ (document.querySelector(name)));
let heard = new Date();

/** @type {() => Promise<void>} */
async function refresh() {
    setTimeout(refresh, REFRESH_MS);
    /** @type {?[Metrics, Past]} */
    const documents = await Promise.all([ load("metrics.json"), load("history.json") ]).catch(() => null);
    silence.hidden = documents !== null;
    for (const element of [main, summary])
        element.classList.toggle("stale", !documents);
    if (!documents) {
        silence.textContent =
            `The daemon has not answered since ${heard.toLocaleString()}. What follows is out of date.`;
        document.title = "no answer · gpupulse";
        return;
    }
    const [metrics, past] = documents;
    heard = new Date();
    document.title = `${metrics.health} · gpupulse`;
    summary.replaceChildren(badge(metrics.health), metrics.driver_version ? ` driver ${metrics.driver_version}` : "");
    main.replaceChildren(...pageView(metrics, past));
}

refresh();
