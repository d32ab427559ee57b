"use strict";

const all = (selector) => [...document.querySelectorAll(selector)];
const audio = document.querySelector("audio");
const timed = all(".passage[data-start]");
let current = null;
let stopAt = Infinity;

for (const box of all("input[name=kind]")) {
  box.addEventListener("change", () => {
    for (const passage of all(".passage")) {
      if (passage.dataset.kind === box.value) passage.hidden = !box.checked;
    }
  });
}

function mark(passage) {
  if (passage === current) return;
  current?.removeAttribute("aria-current");
  current = passage;
  current?.setAttribute("aria-current", "true");
  current?.scrollIntoView({ block: "nearest" });
}

function play(passage) {
  audio.currentTime = Number(passage.dataset.start);
  stopAt = Number(passage.dataset.end);
  mark(passage);
  passage.focus({ preventScroll: true });
  audio.play().catch(() => {}); // a pause may overtake it
}

function follow() {
  const now = audio.currentTime;
  for (const end of ["x1", "x2"]) document.querySelector("#playhead").setAttribute(end, now);
  if (audio.paused) return;
  if (stopAt === Infinity || document.querySelector("#go-on input").checked) {
    stopAt = Infinity;
    mark(timed.findLast((passage) => Number(passage.dataset.start) <= now + 0.01));
  } else if (now >= stopAt) {
    audio.pause();
    stopAt = Infinity;
  }
}

function neighbour(step) {
  const at = timed.indexOf(current);
  const onward = step > 0 ? timed.slice(at + 1) : timed.slice(0, Math.max(at, 0)).reverse();
  return onward.find((passage) => !passage.hidden);
}

if (audio) {
  const packed = atob(document.querySelector("#sound").textContent);
  const bytes = new Uint8Array(packed.length);
  for (let index = 0; index < packed.length; index++) bytes[index] = packed.charCodeAt(index);
  audio.src = URL.createObjectURL(new Blob([bytes], { type: "audio/webm" }));

  // The player's own events come four times a second, which is too late to judge a sentence's end by ear.
  let timer;
  audio.addEventListener("play", () => (timer ??= setInterval(follow, 10)));
  audio.addEventListener("pause", () => (timer = void clearInterval(timer)));
  audio.addEventListener("seeking", () => {
    if (Math.abs(audio.currentTime - Number(current?.dataset.start)) > 0.1) stopAt = Infinity;
    follow();
  });

  const timeline = document.querySelector("#timeline");
  timeline.addEventListener("click", (event) => {
    const box = timeline.getBoundingClientRect();
    stopAt = Infinity;
    audio.currentTime = ((event.clientX - box.left) / box.width) * timeline.viewBox.baseVal.width;
    audio.play().catch(() => {});
  });
  for (const passage of timed) passage.addEventListener("click", () => play(passage));
  document.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const isPressed = ["Enter", " "].includes(event.key) && timed.includes(event.target);
    const passage = step && event.target !== audio ? neighbour(step) : isPressed && event.target;
    if (passage) {
      event.preventDefault();
      play(passage);
    }
  });
}
