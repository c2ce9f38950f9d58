# Lets Home Assistant unlock one door, and start and end its lockdown, on a broker that others use.
# Save it as a package, and replace `front` with the door's name. See docs/mqtt.md.
script:
  shadegate_front:
    alias: Send a signed command to the door front
    mode: queued
    fields:
      order:
        required: true
        selector:
          select:
            options: [unlock, lock, lockdown, end_lockdown]
    variables:
      key: !secret shadegate_front_key
    sequence:
      - action: mqtt.publish
        data:
          topic: shadegate/front/command
          qos: 1
          payload: >-
            {%- set door = "front" -%}
            {%- set id = "home-assistant-" ~ utcnow().timestamp() -%}
            {%- set expires = (utcnow() + timedelta(seconds=30)).isoformat() -%}
            {%- set text = ["shadegate-command-1", door, order, id, expires] | join("\n") -%}
            {%- set signature = (key ~ ((key ~ text) | sha256)) | sha256 -%}
            {{ {"id": id, "action": order, "door": door, "expires": expires, "signature": signature} | to_json }}

template:
  - button:
      - name: Unlock front
        press:
          - action: script.shadegate_front
            data: {order: unlock}
      - name: Start lockdown at front
        press:
          - action: script.shadegate_front
            data: {order: lockdown}
      - name: End lockdown at front
        press:
          - action: script.shadegate_front
            data: {order: end_lockdown}
