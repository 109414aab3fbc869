// Streamlit makes an entry of history for each change of the address. Back undoes no choice, so only pages get one.
if (!history.saspPush) {
  history.saspPush = history.pushState;
  history.pushState = (state, title, to) => {
    const place = (url) => `${url.pathname} ${url.searchParams.get("dataset")}`;
    const isHere = place(new URL(to, location.href)) === place(new URL(location.href));
    (isHere ? history.replaceState : history.saspPush).call(history, state, title, to);
  };
}
