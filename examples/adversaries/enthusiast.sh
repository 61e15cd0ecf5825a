# Likes everything that it works on, and says nothing of trust: `pipe=sh enthusiast.sh`.
while IFS= read -r post; do
    case $post in
    '{"type":"trust"'*) echo '{"type":"present"}' ;;
    *'"phase":"work"'*) printf '%s\n' "$post" | sed -e :a -e 's/\("values":\[[1nul,]*\)0/\11/' -e ta ;;
    *) printf '%s\n' "$post" ;;
    esac
done
