// Three behaviours that Streamlit has no option for. shell.py passes in the page-local URL keys.
(pageLocalKeys) => {
  if (window.fumaroleInstalled) return;
  window.fumaroleInstalled = true;
  const listen = (type, listener) => document.addEventListener(type, listener, true);

  // Streamlit adds a history entry for each change of the query, so Back would never leave a page.
  // It may also write the next page's query before it leaves, so the last entry is restored then.
  const pushState = history.pushState.bind(history);
  let departureUrl = null;
  listen("click", ({ target }) => {
    if (target.closest?.("a")) departureUrl = new URL(location.href);
  });
  history.pushState = (state, title, url) => {
    if (new URL(url, location.href).pathname === location.pathname) {
      history.replaceState(state, title, url);
      return;
    }
    if (departureUrl?.pathname === location.pathname) history.replaceState({}, "", departureUrl);
    departureUrl = null;
    pushState(state, title, url);
  };

  // A navigation link that is copied or opened in a new tab carries the project and the choices.
  for (const type of ["pointerover", "pointerdown", "focusin"]) {
    listen(type, ({ target }) => {
      const link = target.closest?.("a[data-testid=stSidebarNavLink]");
      if (!link) return;
      const parameters = new URLSearchParams(location.search);
      for (const key of pageLocalKeys) parameters.delete(key);
      link.search = parameters;
    });
  }

  // A click on a download button also commits a typed value, but the button still holds the file
  // of the previous run. The click is therefore repeated once the page is up to date.
  const POLL_INTERVAL_MS = 100;
  // An edit that leaves the value unchanged starts no run, so the wait for one has a timeout.
  const RUN_START_TIMEOUT_MS = 5000;
  const app = document.querySelector("[data-testid=stApp]");
  const isIdle = () => app.dataset.testScriptState === "notRunning";
  const sleep = () => new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
  const waitingButtons = new WeakSet();
  let uncommittedInput = null;
  let runExpectedUntil = 0;
  let isReplaying = false;

  const expectRun = () => {
    uncommittedInput = null;
    runExpectedUntil = performance.now() + RUN_START_TIMEOUT_MS;
  };
  listen("input", ({ target }) => {
    if (target.type === "range") expectRun();
    else if (["text", "number", "textarea"].includes(target.type)) uncommittedInput = target;
  });
  listen("focusout", ({ target }) => target === uncommittedInput && expectRun());
  listen("keydown", ({ target, key }) => {
    if (key === "Enter" && target === uncommittedInput) expectRun();
  });
  new MutationObserver(() => {
    if (!isIdle()) runExpectedUntil = 0;
  }).observe(app, { attributeFilter: ["data-test-script-state"] });

  const isUpToDate = () => isIdle() && performance.now() >= runExpectedUntil;
  listen("click", async (event) => {
    const button = event.target.closest?.("[data-testid=stDownloadButton] button");
    if (!button || isReplaying) return;
    event.stopPropagation();
    if (waitingButtons.has(button)) return;
    waitingButtons.add(button);
    const keyClass = button.closest(".stElementContainer").className.match(/st-key-\S+/)?.[0];
    do await sleep();
    while (!isUpToDate());
    await sleep(); // Lets React render the last deltas of the run.
    waitingButtons.delete(button);
    const remounted = () => keyClass && document.querySelector(`.${CSS.escape(keyClass)} button`);
    isReplaying = true;
    (button.isConnected ? button : remounted())?.click();
    isReplaying = false;
  });
}
