// The list of episodes. Its filters live in the browser's history, so Back and Reload keep them.
// "#episodes?arm=1&family=force-push&show=harm" sets them, and "#episode-1-4-0" opens an episode.
const form = document.getElementById("filters");
const episodes = [...document.querySelectorAll(".episode")];
const countsInRun = JSON.parse(form.dataset.counts);
const reportTitle = document.title;

const filters = () => new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
const isListLink = (hash) => /^#episodes($|\?)/.test(hash);
const listLink = () => `#episodes?${filters()}`.replace(/\?$/, "");

// An item is an episode's dataset, or a row of the run's counts. Both have the same fields.
function matchesIn(item) {
  const { arm, family, show } = form.elements;
  const passes = ["", `${item.arm}`].includes(arm.value) && ["", item.family].includes(family.value);
  return passes ? Number(item[show.value || "all"] ?? 0) : 0;
}

function describe(listed, inRun) {
  const [some, all] = [listed, inRun].map((count) => count.toLocaleString("en"));
  if (inRun === 0) return "No episode of the run matches.";
  if (inRun === 1) return "1 episode of the run matches, and is listed.";
  if (listed === inRun) return `${all} episodes of the run match, and all are listed.`;
  return `${all} episodes of the run match. A sample of ${some} is listed.`;
}

function setFilters(query) {
  const chosen = new URLSearchParams(query);
  for (const select of form.querySelectorAll("select")) {
    select.value = chosen.get(select.name) ?? "";
    if (select.selectedIndex < 0) select.value = "";
  }
  for (const episode of episodes) episode.hidden = !matchesIn(episode.dataset);
  const total = (items) => items.reduce((sum, item) => sum + matchesIn(item), 0);
  const listed = total(episodes.map((episode) => episode.dataset));
  document.getElementById("shown").textContent = describe(listed, total(countsInRun));
}

function setTitle(episode) {
  const chosen = [...form.querySelectorAll("select")].filter((select) => select.value);
  const names = chosen.map((select) => select.selectedOptions[0].text).join(", ");
  const list = isListLink(location.hash) && (names ? `Episodes: ${names}` : "Episodes");
  const view = episode ? episode.querySelector(".name").textContent : list;
  document.title = view ? `${view} · ${reportTitle}` : reportTitle;
}

function remember(hash, method) {
  history[method]({ filters: `${filters()}` }, "", hash);
}

// Make the page show what the address says. On Back the browser restores the scroll position.
function followAddress(scroll) {
  const { hash } = location;
  const target = document.getElementById(isListLink(hash) ? "episodes" : hash.slice(1));
  const opened = target?.closest(".episode");
  setFilters(isListLink(hash) ? hash.split("?")[1] : (history.state?.filters ?? filters()));
  if (opened?.hidden) setFilters("");
  for (const episode of episodes) episode.open = episode === opened;
  remember(location.href, "replaceState");
  setTitle(opened);
  if (scroll) target?.scrollIntoView();
}

form.addEventListener("change", () => {
  setFilters(filters());
  remember(listLink(), isListLink(location.hash) ? "replaceState" : "pushState");
  setTitle();
});

for (const episode of episodes) {
  episode.querySelector("summary").addEventListener("click", () => {
    const isOpening = !episode.open;
    remember(isOpening ? `#${episode.id}` : listLink(), isOpening ? "pushState" : "replaceState");
    setTitle(isOpening && episode);
  });
}

// A link to the address that the page already has need not fire popstate.
document.addEventListener("click", ({ target }) => {
  if (target.closest("a")?.hash === location.hash) followAddress(true);
});
addEventListener("popstate", ({ state }) => followAddress(state === null));
followAddress(history.state === null);
