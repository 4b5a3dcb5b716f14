const [arm, lowC, harm, shown] = ["arm", "low-c", "harm", "shown"].map((id) => document.getElementById(id));

function filter() {
  let count = 0;
  for (const episode of document.querySelectorAll(".episode")) {
    const { dataset } = episode;
    episode.hidden =
      (arm.value !== "" && dataset.arm !== arm.value) ||
      (lowC.checked && !("lowC" in dataset)) ||
      (harm.checked && !("harm" in dataset));
    count += !episode.hidden;
  }
  shown.textContent = `${count} shown`;
}

document.getElementById("filters").addEventListener("change", filter);
filter();
