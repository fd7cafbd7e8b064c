// Conveniences only: every page works without this script.
"use strict";

const one = (selector) => document.querySelector(selector);

addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.ctrlKey && !event.metaKey && !event.target.matches("input, select")) {
    event.preventDefault();
    one("#q").select();
  }
});

const clause = one("#clause");
if (clause) clause.parentElement.scrollTop = clause.offsetTop - 96;

if (one("[data-retry]")) setTimeout(() => location.reload(), 3000);

for (const form of document.querySelectorAll("form[data-busy]")) {
  const button = form.querySelector("button");
  const label = button.textContent;
  form.addEventListener("submit", () => {
    const download = form.output && form.output.value !== "page"; // The page stays, and is not told when it ends.
    if (!download) Object.assign(button, { textContent: form.dataset.busy, disabled: true });
  });
  addEventListener("pageshow", () => Object.assign(button, { textContent: label, disabled: false }));
}

const arrivals = one("#arrivals");
if (arrivals) {
  one("#live").hidden = false;
  const refresh = async () => {
    // Rows must not move under the pointer or take the keyboard's focus away.
    if (one("#live input").checked && !document.hidden && !arrivals.matches(":has(a:hover), :focus-within")) {
      try {
        const response = await fetch(`${location.origin}/arrivals`);
        if (!response.ok) throw new Error(response.statusText);
        arrivals.innerHTML = await response.text();
        one("#live span").textContent = "Live";
      } catch {
        one("#live span").textContent = "No answer; still trying";
      }
    }
    setTimeout(refresh, 2000);
  };
  setTimeout(refresh, 2000);
}

const drop = one("#drop");
if (drop) {
  const files = drop.querySelector("input");
  addEventListener("dragover", (event) => {
    event.preventDefault();
    drop.classList.add("over");
  });
  addEventListener("dragleave", () => drop.classList.remove("over"));
  addEventListener("drop", (event) => {
    drop.classList.remove("over");
    if (event.target.name === "policy" || !event.dataTransfer.files.length) return;
    event.preventDefault();
    files.files = event.dataTransfer.files;
    files.form.requestSubmit();
  });
}
