// Keeps the number of the newest item that GitHub has shown it.
export const meta = { keepAlive: true };

export default async function (spwn) {
  for (;;) {
    const { newest } = await spwn.github.rest("GET", "/newest");
    if (newest < spwn.state.get("newest", 0)) spwn.state.set("went back", newest);
    spwn.state.set("newest", newest);
    spwn.log("newest:", newest, (await spwn.exec("true")).code);
    await spwn.sleep(400);
  }
}
