// Where the user is. It lives in the address, so a reload or the back button keeps it.

export const place = () => Object.fromEntries(new URLSearchParams(location.search));

export function note(changes) {
  const entries = Object.entries({ ...place(), ...changes }).filter(([, value]) => value);
  history.replaceState(null, "", `?${new URLSearchParams(entries)}`);
}
