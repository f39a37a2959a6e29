// Runs before MLflow's own script, in the page that `ablations ui` serves.
{
  const OUR_FILTER = /^tags\.`mlflow\.ablations\.view\.\w+` = 'yes'( AND attributes\.run_id IN \([^)]*\))?$/;
  const KEPT = ["workflowType", "viewStateShareKey", "compareRunsMode"];
  const style = document.head.appendChild(document.createElement("style"));

  const prepare = () => {
    const [path, search] = location.hash.split("?");
    const query = new URLSearchParams(search);
    const launch = query.get("viewStateShareKey")?.match(/^\w+/)?.[0];
    // MLflow copies a view's filter into the address, and ignores the view of an address that has
    // a filter. So a reload or Back would lose the groups and scores. A user's own filter stays.
    if (launch && OUR_FILTER.test(query.get("searchFilter"))) {
      const kept = new URLSearchParams([...query].filter(([name]) => KEPT.includes(name)));
      history.replaceState(history.state, "", `${path}?${kept}`);
    }
    // The description has a line for each launch. Show this one in full, and hide the others.
    const line = (key) => `:has(> a[href*="viewStateShareKey=${key}"])`;
    style.textContent = !launch ? "" : `p${line("")}:not(${line(launch)}) { display: none }
      div:has(> div > p > a[href*="viewStateShareKey"]) { max-height: none; > div { display: block !important } }`;
  };

  localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
  localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = "true"; // its panel hides scores
  if (!location.hash) history.replaceState(null, "", "$HOME");
  prepare();
  addEventListener("popstate", prepare);
}
