// Streamlit's shortcuts would step through and judge the pair that an open dialog hides.
if (!window.saspKeys) {
  window.saspKeys = true;
  document.body.addEventListener("keydown", (event) => {
    const isShortcut = /^([sdu]|ArrowLeft|ArrowRight)$/i.test(event.key);
    if (isShortcut && document.querySelector("[data-testid=stDialog]")) event.stopPropagation();
  });
}
