// The link that `shoal up` prints has the token as its fragment, which no server or log sees.

function signInFromLink() {
  const token = location.hash.slice(1);
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  const form = document.querySelector(".sign-in");
  form.elements.token.value = decodeURIComponent(token);
  form.submit();
}

signInFromLink();
addEventListener("hashchange", signInFromLink);
