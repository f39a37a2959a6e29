// Users' text only ever enters the page as text nodes.
const $ = (id) => document.getElementById(id);
const { clips, arms, media } = JSON.parse($("data").textContent);
const ORDERS = {
  disagree: (a, b) => Math.abs(a - b),
  a: (a, b) => a - b,
  b: (a, b) => b - a,
  best: (a, b) => b,
  worst: (a, b) => -b,
};
const CONTROLS = ["arm-a", "arm-b", "order", "seed", "search"];
const PAGE = 200;
let listed = [];

const pair = () => [arms[$("arm-a").value], arms[$("arm-b").value]];
const shown = () => Number($("detail").dataset.clip ?? 0);
const runOf = (arm) => arm.runs[$("seed").value] ?? { state: "missing" };
const figure = (value) => value?.toFixed(3) ?? "–";

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function matches(index, words) {
  const captions = arms.map((arm) => runOf(arm).captions?.[index]);
  const text = [clips[index].name, ...clips[index].references, ...captions].join("\n").toLowerCase();
  return words.every((word) => text.includes(word));
}

function list() {
  const [a, b] = pair();
  const words = $("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const rank = (index) => ORDERS[$("order").value](a.means[index], b.means[index]);
  listed = [...clips.keys()]
    .filter((index) => (media[index] || !$("audible").checked) && matches(index, words))
    .sort((i, j) => rank(j) - rank(i));
  $("count").textContent = `${listed.length} of ${clips.length} clips`;
  $("clips").replaceChildren();
  listMore();
  $("detail").hidden = !listed.length;
  $("player").pause();
}

function listMore() {
  const start = $("clips").childElementCount;
  for (const index of listed.slice(start, start + PAGE)) {
    const name = (media[index] ? "♪ " : "") + clips[index].name;
    const texts = [name, ...pair().map((arm) => figure(arm.means[index]))];
    const button = element("button", "clip", ...texts.map((text) => element("span", "", text)));
    button.value = index;
    $("clips").append(button);
  }
}

function open(index) {
  $("detail").dataset.clip = index;
  for (const button of $("clips").children) button.ariaCurrent = button.value == index ? "true" : null;
  $("name").textContent = clips[index].name;
  $("references").replaceChildren(...clips[index].references.map((text) => element("li", "", text)));
  $("captions").replaceChildren(...arms.map((arm) => captionRow(arm, index)));
  const sound = media[index];
  $("player").pause();
  $("sound").hidden = !sound;
  $("silent").hidden = Boolean(sound);
  if (sound) {
    $("player").src = sound.audio;
    $("picture").src = sound.picture;
    $("cut").hidden = !sound.cut;
    $("cursor").style.left = 0;
  }
}

function captionRow(arm, index) {
  const run = runOf(arm);
  return element(
    "tr",
    pair().includes(arm) ? "chosen" : "",
    element("th", "", arm.label),
    element("td", "text", run.captions?.[index] ?? element("i", "", `(${run.state})`)),
    element("td", "", figure(run.losses?.[index])),
    element("td", "", figure(run.scores?.[index])),
  );
}

// List the clips again, and keep `wanted` open and in view if it is still among them.
function refresh(wanted) {
  $("pair").value = `${$("arm-a").value},${$("arm-b").value}`;
  list();
  if (!listed.length) return;
  const place = Math.max(0, listed.indexOf(wanted));
  while ($("clips").childElementCount <= place) listMore();
  open(listed[place]);
  $("clips").scrollTop = $("clips").children[place].offsetTop - $("clips").clientHeight / 2;
}

// The address holds the explorer's state, so a reload or a shared link returns to the same place.
function remember() {
  const state = new URLSearchParams(CONTROLS.map((id) => [id, $(id).value]));
  state.set("clip", clips[shown()].name);
  if ($("audible").checked) state.set("audible", "1");
  try {
    history.replaceState(null, "", `${location.href.split("#")[0]}#${state}`);
  } catch {
    // A page in a sandboxed frame may not change its address.
  }
}

function restore() {
  const state = new URLSearchParams(location.hash.slice(1));
  for (const id of CONTROLS.filter((id) => state.has(id))) {
    const offered = (option) => option.value === state.get(id) && !option.disabled;
    if (!$(id).options || [...$(id).options].some(offered)) $(id).value = state.get(id);
  }
  $("audible").checked = state.has("audible");
  refresh(clips.findIndex((clip) => clip.name === state.get("clip")));
  if (state.has("clip")) $("explorer").scrollIntoView();
}

$("controls").oninput = ({ target }) => {
  if (target.id === "pair") [$("arm-a").value, $("arm-b").value] = target.value.split(",");
  refresh(["pair", "order"].includes(target.id) ? -1 : shown());
  remember();
};
$("clips").onclick = ({ target }) => {
  if (!target.closest("button")) return;
  open(Number(target.closest("button").value));
  remember();
};
$("clips").onscroll = ({ target }) => target.scrollHeight - target.scrollTop < 2 * target.clientHeight && listMore();
$("player").ontimeupdate = ({ target }) => ($("cursor").style.left = `${(100 * target.currentTime) / target.duration}%`);
$("stage").onclick = ({ offsetX }) => {
  $("player").currentTime = (offsetX / $("stage").clientWidth) * ($("player").duration || 0);
};
$("examples").classList.add("print");
$("explorer").hidden = false;
restore();
