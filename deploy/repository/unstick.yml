# Who may use unstick in this repository. Read from the default branch only.
# Every setting is optional and can only tighten unstick's configuration.
# Without any, one person with write access asks and another approves.

# Namespaces that no step may touch. * is a wildcard.
protected: []

# How long a plan can be approved.
planLifetime: 1h

# Makes every plan wait for a person, even where the configuration has rules for approving automatically.
# autoApprove: false

# People always need write access too. Teams need the App: GITHUB_TOKEN cannot read them.
# requesters:
#   users: [alice, bob]
# approvers:
#   teams: [sre]

# Settings for one cluster. They replace those above, except that protected names add up.
# clusters:
#   production:
#     approvals: 2
#     protected: ["payments-*"]
#     paths: [clusters/production] # Pull requests that remove manifests there get a check.
