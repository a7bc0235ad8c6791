// The page lives in a frame of Airflow's UI, whose theme and navigation it shares.
if (frameElement) {
  const ui = parent.document.documentElement;
  const follow = () => (document.documentElement.style.colorScheme = ui.style.colorScheme);
  const theme = new MutationObserver(follow);
  follow();
  theme.observe(ui, { attributeFilter: ["style"] });

  // Airflow leaves the frame as it is when the sidebar's link to it is clicked.
  const toOverview = (event) => {
    if (event.ctrlKey || event.metaKey) return;
    if (event.target.closest("a[href$='/plugin/dendroflow']")) location.assign("./");
  };
  ui.addEventListener("click", toOverview);
  addEventListener("pagehide", () => {
    ui.removeEventListener("click", toOverview);
    theme.disconnect();
  });

  addEventListener("click", (event) => {
    const link = event.target.closest("a.airflow");
    if (!link || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    parent.history.pushState(null, "", link.href);
    parent.dispatchEvent(new PopStateEvent("popstate"));
  });
}

