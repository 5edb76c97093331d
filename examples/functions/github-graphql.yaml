# Needs the secret GITHUB_TOKEN.
api: github-graphql
baseUrl: "{{host}}"
headers:
  Authorization: Bearer {{token}}
parameters:
  - {name: host, type: string, env: GITHUB_URL, default: "https://api.github.com"}
  - {name: token, type: string, secret: GITHUB_TOKEN}
isActive: true
response:
  errorWhen: errors[].message

functions:
  - name: listOpenIssues
    description: List a GitHub repository's open issues
    method: POST
    # A query changes nothing, so it may be retried, paged and run beside other reads.
    readOnly: true
    endpoint: /graphql
    body:
      query: |
        query ($owner: String!, $repository: String!, $after: String) {
          repository(owner: $owner, name: $repository) {
            issues(states: OPEN, first: 50, after: $after) {
              nodes { number title }
              pageInfo { hasNextPage endCursor }
            }
          }
        }
      variables:
        owner: "{{owner}}"
        repository: "{{repository}}"
        after: "{{after}}"
    pagination:
      type: cursor
      items: data.repository.issues.nodes
      next: data.repository.issues.pageInfo | hasNextPage && endCursor
      parameter: after
    parameters:
      - {name: owner, type: string, required: true, description: The user or organisation}
      - {name: repository, type: string, required: true, description: The repository's name}
      - {name: after, type: string, description: "The `next` of an earlier result, to go on from there"}
