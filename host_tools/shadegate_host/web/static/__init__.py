"""The stylesheet, icon and script that all of Shadegate's pages share."""
