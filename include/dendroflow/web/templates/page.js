// The page lives in a frame of Airflow's UI, whose theme and navigation it shares.
if (frameElement) {
  const ui = parent.document.documentElement;
  const follow = () => (document.documentElement.style.colorScheme = ui.style.colorScheme);
  follow();
  new MutationObserver(follow).observe(ui, { attributeFilter: ["style"] });

  addEventListener("click", (event) => {
    const link = event.target.closest("a.airflow");
    if (!link || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    parent.history.pushState(null, "", link.href);
    parent.dispatchEvent(new PopStateEvent("popstate"));
  });
}
