// Conveniences only: every page works without this script.
"use strict";

const one = (selector) => document.querySelector(selector);
const parsed = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.ctrlKey && !event.metaKey && !event.target.matches("input, select, textarea")) {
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
  form.addEventListener("submit", () => Object.assign(button, { textContent: form.dataset.busy, disabled: true }));
  addEventListener("pageshow", () => Object.assign(button, { textContent: label, disabled: false }));
}

for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}

if (one("#live")) {
  one("#live").hidden = false;
  const refresh = async () => {
    if (one("#live input").checked && !document.hidden) {
      try {
        const response = await fetch(location.origin + location.pathname + location.search);
        if (!response.ok) throw new Error(response.statusText);
        const fresh = await parsed(response);
        for (const part of document.querySelectorAll("[data-live]")) {
          const next = fresh.getElementById(part.id);
          // Rows must not move under the pointer or take the keyboard's focus away.
          if (!part.matches(":has(a:hover), :focus-within") && !part.isEqualNode(next)) part.replaceWith(next);
        }
        one("#live span").textContent = "Live";
      } catch {
        one("#live span").textContent = "No answer; still trying";
      }
    }
    setTimeout(refresh, 2000);
  };
  setTimeout(refresh, 2000);
}
