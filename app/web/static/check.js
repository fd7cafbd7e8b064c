// The Check page. The form is sent from here, so that it stays as it is whatever the answer. `pages.js` comes first.
"use strict";

addEventListener("dragover", (event) => {
  event.preventDefault();
  one("#drop").classList.add("over");
});
addEventListener("dragleave", () => one("#drop").classList.remove("over"));
addEventListener("drop", (event) => {
  one("#drop").classList.remove("over");
  if (event.target.name === "policy" || !event.dataTransfer.files.length) return;
  event.preventDefault();
  const input = one("#drop input");
  const all = new DataTransfer();
  for (const file of [...input.files, ...event.dataTransfer.files]) all.items.add(file);
  input.files = all.files;
  input.dispatchEvent(new Event("change", { bubbles: true }));
});
addEventListener("change", () => {
  if (one("#kept")) one("#kept").hidden = one("#drop input").files.length > 0;
});

function complain(message) {
  Object.assign(one("#problem"), { textContent: message, hidden: false }).scrollIntoView({ block: "center" });
}

async function causeOf(response) {
  if (response.headers.get("Content-Type")?.includes("json")) return (await response.json()).detail;
  return (await parsed(response)).querySelector("[role=alert]")?.textContent;
}

async function send(form, submitter) {
  const body = new FormData(form, submitter);
  const bytes = [...body.values()].reduce((sum, value) => sum + (value.size ?? value.length), 0);
  if (bytes > form.dataset.maxBytes) {
    return complain(`That is more than ${form.dataset.maxBytes / 2 ** 20} MB. Check fewer files at a time.`);
  }
  const response = await fetch(`${location.origin}/check`, { method: "POST", body });
  const saved = response.headers.get("Content-Disposition")?.match(/filename="(.+)"/);
  if (!response.ok) {
    const wait = response.headers.get("Retry-After");
    const cause = (await causeOf(response)) || `The server answered with status ${response.status}.`;
    complain(wait ? `${cause} The form is as you left it: send it again in ${wait} seconds.` : cause);
  } else if (saved) {
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: saved[1] }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } else {
    one("main").replaceWith((await parsed(response)).querySelector("main"));
    scrollTo(0, 0);
    one("h1").focus();
  }
}

addEventListener("submit", async (event) => {
  if (event.target.id !== "check") return;
  event.preventDefault();
  const button = event.submitter ?? one("#check .primary");
  const label = button.textContent;
  one("#problem").hidden = true;
  const sending = send(event.target, event.submitter);
  Object.assign(button, { textContent: button.name ? label : "Checking…", disabled: true });
  await sending.catch(() => complain("The server did not answer, or a file has changed since you chose it. Try again."));
  Object.assign(button, { textContent: label, disabled: false });
});
