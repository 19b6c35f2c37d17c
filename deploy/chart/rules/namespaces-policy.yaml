# Whatever is not allowed below is denied. A pod, a token, a binding or an operator's object could each act outside
# the namespaces, so nothing can be created there, and nothing edited but what holds up a deletion.
failurePolicy: Fail
matchConstraints:
  resourceRules:
    - { apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], operations: ["*"] }
matchConditions:
  - name: only-unstick
    expression: >-
      $IS_UNSTICK
variables:
  - name: type
    expression: request.resource.group + '/' + request.resource.resource
  - name: subresource
    expression: "has(request.subResource) ? request.subResource : ''"
  # As it is stored, so that no request can say where its own object belongs.
  - name: stored
    expression: "oldObject != null ? oldObject : object"
  - name: claimField
    expression: >-
      {'/persistentvolumes': 'claimRef', 'snapshot.storage.k8s.io/volumesnapshotcontents': 'volumeSnapshotRef',
      'groupsnapshot.storage.k8s.io/volumegroupsnapshotcontents': 'volumeGroupSnapshotRef'}[?variables.type].orValue('')
  # The namespace that the object is, is in, or holds the data of.
  - name: place
    expression: >-
      variables.type == '/namespaces' ? string(variables.stored.metadata.name) :
      variables.claimField != '' ? string(variables.stored.spec[?variables.claimField][?'namespace'].orValue('')) :
      has(request.namespace) ? request.namespace : ''
  - name: isInside
    expression: variables.place.matches('^($PATTERN)$')
  - name: labels
    expression: object.metadata.?labels.orValue({})
  - name: oldLabels
    expression: variables.stored.metadata.?labels.orValue({})
  - name: annotations
    expression: object.metadata.?annotations.orValue({})
  - name: oldAnnotations
    expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
  - name: keepsAnnotations
    expression: >-
      [variables.annotations, variables.oldAnnotations].all(some, some.all(key, key.startsWith('unstick/') ||
      variables.annotations[?key] == variables.oldAnnotations[?key]))
  - name: isBareNamespace
    expression: >-
      request.operation == 'CREATE' && variables.type == '/namespaces' && variables.keepsAnnotations &&
      variables.labels.all(key, key == 'kubernetes.io/metadata.name')
  # Nothing that Helm or a controller would take for its own. Nor a loan's marker, which a run with more rights would
  # act on, or the ConfigMap that describes operators.
  - name: isOwnRecord
    expression: >-
      variables.type in ['/configmaps', '/secrets', 'coordination.k8s.io/leases'] &&
      (object == null || variables.keepsAnnotations && variables.labels.all(key, key.startsWith('unstick/'))) &&
      (request.dryRun || [object, oldObject].all(one, one == null || one.metadata.name != 'operators' &&
      one.metadata.?labels[?'unstick/kind'].orValue('loan') != 'loan' &&
      (variables.type != '/secrets' || one.type == 'unstick/backup')))
  - name: isHelmRecord
    expression: >-
      variables.type in ['/secrets', '/configmaps'] && (variables.oldLabels[?'OWNER'].orValue('') == 'TILLER' ||
      variables.oldLabels[?'owner'].orValue('') == 'helm' && request.name.startsWith('sh.helm.release.v1.'))
  - name: keepsMetadata
    expression: >-
      variables.keepsAnnotations &&
      [variables.labels, variables.oldLabels].all(some, some.all(key, variables.labels[?key] == variables.oldLabels[?key] ||
      variables.isHelmRecord && key in ['status', 'modifiedAt', 'STATUS', 'MODIFIED_AT'])) &&
      object.metadata.?finalizers.orValue([]).all(name, name in oldObject.metadata.?finalizers.orValue([])) &&
      object.metadata.?ownerReferences.orValue([]).all(owner,
      oldObject.metadata.?ownerReferences.orValue([]).exists(old, old.uid == owner.uid))
  - name: keepsContent
    expression: >-
      [object, oldObject].all(one, one.all(field, field == 'metadata' ||
      field in object && field in oldObject && object[field] == oldObject[field] ||
      field == 'data' && variables.isHelmRecord ||
      field == 'spec' && variables.type == '/namespaces' && variables.subresource == 'finalize' ||
      field == 'spec' && variables.claimField != '' && one.spec.all(key,
      key in ['persistentVolumeReclaimPolicy', 'deletionPolicy'] ||
      key in object.spec && key in oldObject.spec && object.spec[key] == oldObject.spec[key])))
  # The write that takes the last finalizer is never stored, so it may mend fields that fail a CRD's schema.
  - name: isLastWrite
    expression: >-
      request.resource.group.contains('.') && variables.subresource == '' && variables.claimField == '' &&
      has(oldObject.metadata.deletionTimestamp) && oldObject.metadata.?deletionGracePeriodSeconds.orValue(0) == 0 &&
      !has(object.metadata.finalizers)
# unstick knows these refusals by their first words.
validations:
  - expression: variables.isInside || variables.place == 'unstick-system'
    reason: Forbidden
    message: "unstick is limited to $NAMESPACES, and this is outside"
  - expression: variables.place != 'unstick-system' || variables.isBareNamespace || variables.isOwnRecord
    reason: Forbidden
    message: "unstick is limited to its own lock, backups and records in unstick-system"
  - expression: >-
      !variables.isInside || request.operation in ['UPDATE', 'DELETE'] || variables.isBareNamespace ||
      request.dryRun && variables.type == '/pods' && variables.subresource == ''
    reason: Forbidden
    message: "unstick is limited to deleting in $NAMESPACES, and may create nothing there"
  - expression: >-
      !variables.isInside || request.operation != 'UPDATE' ||
      variables.keepsMetadata && (variables.keepsContent || variables.isLastWrite)
    reason: Forbidden
    message: "unstick is limited to deleting in $NAMESPACES, and may edit only what holds that up"
