// A certified OAuth server that rotates refresh tokens, and revokes a grant whose token is used twice.
// It prints its URL, and then each token that it issues.
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const [secret] = process.argv.slice(2);
const installed = createRequire(`${process.cwd()}/`).resolve("oidc-provider");
const { default: Provider } = await import(pathToFileURL(installed));
console.info = console.warn = () => {};

const server = createServer().listen(0, "127.0.0.1", () => {
  const url = `http://127.0.0.1:${server.address().port}`;
  const provider = new Provider(url, {
    clients: [
      {
        client_id: "app",
        client_secret: secret,
        application_type: "native", // So that its redirect may have any port.
        redirect_uris: ["http://127.0.0.1/callback"],
        grant_types: ["authorization_code", "refresh_token"],
      },
    ],
    pkce: { required: () => true },
    rotateRefreshToken: true,
  });
  provider.on("grant.success", (context) => console.log(JSON.stringify(context.body)));
  server.on("request", provider.callback());
  console.log(url);
});
process.stdin.resume().on("end", () => process.exit());
