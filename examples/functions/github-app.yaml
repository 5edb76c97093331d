# Acts as a GitHub App, in the installation that the agent's code puts in the context, as githubInstallation.
# Needs the secret GITHUB_APP_KEY, the app's private key in PEM, and the variable GITHUB_APP_CLIENT_ID.
api: github-app
baseUrl: "{{host}}"
headers:
  Accept: application/vnd.github+json
# The app signs a JWT with its key, and trades that for the installation's token, which lasts an hour.
auth:
  type: login
  request:
    endpoint: /app/installations/{{installation}}/access_tokens
    auth:
      type: jwt
      key: "{{key}}"
      claims: {iss: "{{app}}"}
      lifetime: 300  # GitHub takes no more than ten minutes.
  token: token
  expiresAt: expires_at
parameters:
  - {name: host, type: string, env: GITHUB_URL, default: "https://api.github.com"}
  - {name: app, type: string, env: GITHUB_APP_CLIENT_ID}
  - {name: key, type: string, secret: GITHUB_APP_KEY}
  - {name: installation, type: string, context: githubInstallation, sensitive: false}
  - {name: owner, type: string, required: true, description: The user or organisation}
  - {name: repository, type: string, required: true, description: The repository's name}
isActive: true

functions:
  - name: createIssue
    description: Open an issue in a GitHub repository
    method: POST
    endpoint: /repos/{{owner}}/{{repository}}/issues
    body:
      title: "{{title}}"
      body: "{{text}}"
    response:
      select: "{number: number, link: html_url}"
    parameters:
      - {name: title, type: string, required: true, description: What it is about}
      - {name: text, type: string, description: In Markdown}

  - name: commentOnIssue
    description: Comment on an issue or a pull request
    method: POST
    endpoint: /repos/{{owner}}/{{repository}}/issues/{{number}}/comments
    body:
      body: "{{text}}"
    response:
      select: "{link: html_url}"
    parameters:
      - {name: number, type: integer, required: true, description: The issue's number}
      - {name: text, type: string, required: true, description: In Markdown}
