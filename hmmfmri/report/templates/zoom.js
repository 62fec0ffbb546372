// A click on a figure opens it larger. Another click, or Escape, closes it.
const zoom = document.querySelector("dialog");
zoom.addEventListener("click", () => zoom.close());
zoom.addEventListener("close", () => zoom.replaceChildren());
for (const button of document.querySelectorAll("figure .enlarge")) {
  button.addEventListener("click", () => {
    zoom.replaceChildren(button.querySelector("svg").cloneNode(true));
    zoom.showModal();
  });
}
