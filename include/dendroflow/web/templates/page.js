// While a run is under way, the page marks itself with the seconds between its updates.
let shown;
async function update() {
  const seconds = document.querySelector("[data-refresh]")?.dataset.refresh;
  if (!seconds) return;
  await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
  const isInUse = () => document.querySelector("details[open], input:focus, select:focus");
  if (!document.hidden && !isInUse()) {
    const answer = await fetch(location.href).catch(() => null);
    if (answer?.redirected) return location.replace(answer.url);
    if ([401, 403].includes(answer?.status)) return location.reload();
    if (answer?.ok) {
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      const main = page.querySelector("main");
      if (main.innerHTML !== shown && !isInUse()) {
        shown = main.innerHTML;
        document.querySelector("main").replaceWith(main);
      }
    }
  }
  update();
}
addEventListener("DOMContentLoaded", update);

addEventListener("change", ({ target }) => {
  if (target.type !== "file") return;
  const isTooLarge = target.files[0]?.size > target.dataset.bytes;
  target.setCustomValidity(isTooLarge ? target.dataset.tooLarge : "");
  target.reportValidity();
});

addEventListener("toggle", ({ target }) => {
  if (target.open && target.matches(".inline")) target.querySelector("input")?.select();
}, true);
